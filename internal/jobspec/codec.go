package jobspec

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	fastjson "github.com/goccy/go-json"

	"github.com/yoke/yoke/internal/wire"
)

// DefaultSizeLimit is that of the root package.
const DefaultSizeLimit = 32 << 20

// Codec is a JSON library. The zero Codec encodes with encoding/json. It decodes with goccy/go-json, which gives the
// same values four times as fast, and long texts thirty times.
type Codec struct {
	Marshal   func(v any) ([]byte, error)
	Unmarshal func(data []byte, v any) error
}

type textEncoder struct {
	*json.Encoder
	text strings.Builder
}

// encoders leave <, > and & as they are, as JavaScript does, so that both sides count the same bytes.
var encoders = sync.Pool{New: func() any {
	e := &textEncoder{}
	e.Encoder = json.NewEncoder(&e.text)
	e.SetEscapeHTML(false)
	return e
}}

// Encode gives v as JSON.
func (c Codec) Encode(v any) (string, error) {
	if c.Marshal != nil {
		encoded, err := c.Marshal(v)
		return string(encoded), err
	}
	e := encoders.Get().(*textEncoder)
	err := e.Encode(v)
	text := strings.TrimSuffix(e.text.String(), "\n")
	e.text.Reset()
	encoders.Put(e)
	return text, err
}

// Decode reads JSON into what v points to.
func (c Codec) Decode(text string, v any) error {
	if c.Unmarshal != nil {
		return c.Unmarshal([]byte(text), v)
	}
	if fastjson.Unmarshal([]byte(text), v) == nil {
		return nil
	}
	// Callers match the standard library's errors, so that has the last word.
	return json.Unmarshal([]byte(text), v)
}

// EncodeValue encodes a result or a progress value.
func (c Codec) EncodeValue(v any) (string, error) {
	text, err := c.Encode(v)
	if err != nil {
		return "", err
	}
	return text, CheckSize(text)
}

// EncodeData encodes the data of a job with that name. sizeLimit may be nil.
func (c Codec) EncodeData(name string, data any, sizeLimit *wire.Int) (string, error) {
	text, err := c.Encode(data)
	if err != nil {
		return "", fmt.Errorf("the data cannot be encoded as JSON: %w", err)
	}
	return text, CheckDataSize(name, text, sizeLimit)
}

// CheckSize bounds a result, a progress value or a log line.
func CheckSize(text string) error {
	if len(text) > DefaultSizeLimit {
		return fmt.Errorf("%d bytes is more than the limit of %d", len(text), DefaultSizeLimit)
	}
	return nil
}

// CheckDataSize bounds the data of a job with that name.
func CheckDataSize(name, text string, sizeLimit *wire.Int) error {
	limit := int(sizeLimit.Value())
	if limit <= 0 {
		limit = DefaultSizeLimit
	}
	if len(text) > limit {
		//nolint:staticcheck // It starts with BullMQ's own message.
		return fmt.Errorf("The size of job %s exceeds the limit %d bytes: store large data elsewhere and pass its key, or raise SizeLimit",
			printable(name), limit)
	}
	return nil
}

// CheckPayloadType refuses a struct whose every value would be stored as {}.
func CheckPayloadType(t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || t.NumField() == 0 || slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported) {
		return nil
	}
	pointer := reflect.PointerTo(t)
	if pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return nil
	}
	return fmt.Errorf("the payload type %v has no exported field, so its data would be lost: export its fields", t)
}
