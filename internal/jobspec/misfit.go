package jobspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/yoke/yoke/internal/shape"
)

// ErrMisfit is that of the root package.
var ErrMisfit = errors.New("the payload does not fit its type")

// MisfitError is that of the root package.
type MisfitError struct {
	// What is "data" or "result".
	What string
	// Reason has keys and no values, unless it is the error of a Validate method.
	Reason string
	// Err is the error of the decoder, which may quote the payload, or of the Validate method. It may be nil.
	Err error
}

func (e *MisfitError) Error() string {
	return fmt.Sprintf("the job's %s does not fit: %s", e.What, e.Reason)
}

// Is matches ErrMisfit.
func (*MisfitError) Is(target error) bool { return target == ErrMisfit }

func (e *MisfitError) Unwrap() error { return e.Err }

const misfitFix = "make the JSON names and types of both sides agree, or deploy the side that is behind"

// Read decodes a job's data or result, and checks that it fits. It returns the required fields that were missing.
func Read[T any](codec Codec, what, text string, into *T) ([]*shape.Field, error) {
	t := reflect.TypeFor[T]()
	if err := codec.Decode(text, into); err != nil {
		return nil, &MisfitError{What: what, Reason: fmt.Sprintf("read as %v, %s: %s", t, whyUndecodable(t, text, err), misfitFix), Err: err}
	}
	fit := shape.Read(t).Fit(text)
	if fit.Misfit != "" {
		return nil, &MisfitError{What: what, Reason: fmt.Sprintf("read as %v, %s: %s", t, fit.Misfit, misfitFix)}
	}
	return fit.Missing, nil
}

// whyUndecodable stands in for the decoder's error, which can quote the payload.
func whyUndecodable(t reflect.Type, text string, err error) string {
	if why := shape.Read(t).WhyUndecodable(text); why != nil {
		return why.Error()
	}
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(wrongType.Value, " ") // The value follows.
		return fmt.Sprintf("a JSON %s does not decode into the %v of the field %q", kind, wrongType.Type, wrongType.Field)
	}
	return fmt.Sprintf("its decoder gave an error of the type %T, whose text is left out since it may quote the payload", err)
}

type validator interface{ Validate() error }

// Validate calls the Validate method of value, or of what it points to, if there is one.
func Validate(value any) error {
	for v := reflect.ValueOf(value); v.IsValid(); v = v.Elem() {
		if (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && v.IsNil() {
			return nil
		}
		if checked, ok := v.Interface().(validator); ok {
			return checked.Validate()
		}
		if v.Kind() != reflect.Pointer && v.Kind() != reflect.Interface {
			return validateCopy(v)
		}
		// The methods of a pointer include those of its value.
		if v.Kind() == reflect.Pointer && !isIndirect(v.Type().Elem()) {
			return nil
		}
	}
	return nil
}

func isIndirect(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface
}

// validateCopy serves a value that was not given by its address, and whose method needs one.
func validateCopy(v reflect.Value) error {
	if !reflect.PointerTo(v.Type()).Implements(reflect.TypeFor[validator]()) {
		return nil
	}
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	return pointer.Interface().(validator).Validate()
}

// ValidateRead is Validate for data or a result that has been read.
func ValidateRead(what string, value any) error {
	if err := Validate(value); err != nil {
		return &MisfitError{What: what, Reason: "its Validate method says: " + err.Error(), Err: err}
	}
	return nil
}
