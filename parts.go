package yoke

import (
	"errors"
	"fmt"
	"reflect"
	"time"
)

// partText gives one part of a job id or of a key as text. It refuses values
// that print differently each time, since what is built from them could never be found again.
func partText(part any) (string, error) {
	value := reflect.ValueOf(part)
	if part == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return "", errors.New("is nil")
	}
	var text string
	switch part := part.(type) {
	case time.Time:
		text = part.UTC().Format(time.RFC3339Nano)
	case fmt.Stringer:
		text = part.String()
	default:
		if !value.CanInt() && !value.CanUint() && !value.CanFloat() && value.Kind() != reflect.String && value.Kind() != reflect.Bool {
			return "", fmt.Errorf("is a %T: give a string, a number, a bool or a fmt.Stringer", part)
		}
		text = fmt.Sprint(part)
	}
	if text == "" {
		return "", errors.New("is empty: is a value missing?")
	}
	return text, nil
}
