package yokevet

import (
	"go/constant"
	"go/types"

	"golang.org/x/tools/go/ssa"
)

func constantText(v ssa.Value) (string, bool) {
	c, ok := v.(*ssa.Const)
	switch {
	case !ok || c.Value == nil:
		return "", false
	case c.Value.Kind() == constant.String:
		return constant.StringVal(c.Value), true
	}
	return c.Value.String(), c.Value.Kind() == constant.Int
}

func isKind(t types.Type, kind types.BasicInfo) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&kind != 0
}

// hasString reports whether fmt prints a value of this type by a method.
func hasString(t types.Type) bool {
	methods := types.NewMethodSet(t)
	return methods.Lookup(nil, "String") != nil || methods.Lookup(nil, "Error") != nil || methods.Lookup(nil, "Format") != nil
}

// byType is what a value's type alone says of its text.
func byType(v ssa.Value) template {
	switch t, name := v.Type(), nameOf(v); {
	case t.String() == "github.com/google/uuid.UUID":
		return shaped(name, "x")
	case t.String() == "time.Time":
		return shaped(name, "2027-11-12 13:14:15 +0000 UTC")
	case hasString(t):
		return opaque(name)
	case isKind(t, types.IsInteger):
		return shaped(name, "42")
	case isKind(t, types.IsFloat|types.IsBoolean):
		return shaped(name, "x")
	default:
		return opaque(name)
	}
}

// nameOf is how the source spells a value, as far as that can be told.
func nameOf(v ssa.Value) string {
	switch v := v.(type) {
	case *ssa.Parameter, *ssa.FreeVar, *ssa.Global:
		return v.Name()
	case *ssa.Alloc:
		return v.Comment
	case *ssa.MakeInterface:
		return nameOf(v.X)
	case *ssa.Convert:
		return nameOf(v.X)
	case *ssa.UnOp:
		return nameOf(v.X)
	case *ssa.Field:
		return fieldName(v.X, v.X.Type(), v.Field)
	case *ssa.FieldAddr:
		if pointer, ok := v.X.Type().Underlying().(*types.Pointer); ok {
			return fieldName(v.X, pointer.Elem(), v.Field)
		}
	}
	return "…"
}

func fieldName(owner ssa.Value, t types.Type, index int) string {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		return nameOf(owner) + "." + fields.Field(index).Name()
	}
	return "…"
}
