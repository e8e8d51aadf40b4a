package flow

import (
	"encoding/json"
	"reflect"
	"strings"
	"unicode/utf8"
)

// deepest is the library's limit on nesting.
const deepest = 128

// encodeOptions adds the version of the JSON that this package writes.
func encodeOptions(options any) (string, error) {
	text, err := encode(options, false)
	if err != nil {
		return "", err
	}
	if text == "{}" {
		return `{"version":1}`, nil
	}
	return `{"version":1,` + text[1:], nil
}

// encode refuses what encoding/json would change without a word. A stored record may hold a NUL.
func encode(value any, allowNUL bool) (string, error) {
	if err := checkValue(reflect.ValueOf(value), allowNUL, 0); err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", newError(ErrInvalidJSON, "%v", err)
	}
	return strings.TrimSpace(text.String()), nil
}

func checkText(text string, allowNUL bool) error {
	if !utf8.ValidString(text) {
		return newError(ErrInvalidUTF8, "a string is not UTF-8; convert it first")
	}
	if !allowNUL && strings.ContainsRune(text, 0) {
		return newError(ErrInvalidInput, "a string holds a NUL; remove it")
	}
	return nil
}

func checkValue(value reflect.Value, allowNUL bool, depth int) (err error) {
	// A level of JSON can be an interface, a pointer and a struct.
	if depth > 3*deepest {
		return newError(ErrInvalidJSON, "a value is nested deeper than %d levels, or holds itself", deepest)
	}
	check := func(part reflect.Value) {
		if err == nil {
			err = checkValue(part, allowNUL, depth+1)
		}
	}
	switch value.Kind() {
	case reflect.String:
		return checkText(value.String(), allowNUL)
	case reflect.Pointer, reflect.Interface:
		check(value.Elem())
	case reflect.Map:
		for entry := value.MapRange(); entry.Next(); {
			check(entry.Key())
			check(entry.Value())
		}
	case reflect.Slice, reflect.Array:
		// Some SQL drivers give text this way.
		if value.Type() == reflect.TypeOf([]byte(nil)) {
			return newError(ErrInvalidInput, "a []byte would be sent as base64; convert it to a string")
		}
		for i := 0; i < value.Len(); i++ {
			check(value.Index(i))
		}
	case reflect.Struct:
		for i := 0; i < value.NumField(); i++ {
			if field := value.Type().Field(i); (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" {
				check(value.Field(i))
			}
		}
	}
	return err
}
