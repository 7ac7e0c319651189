// Package sparse has msgpack leave a struct's zero fields out. Its own omitempty does too, but
// allocates for each field, which for the messages of a short task costs as much as starting it.
package sparse

import (
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
)

// Register has the structs of those types encoded so. It must come before any of them is encoded.
// They must embed no struct, and have no tag that renames a field.
func Register(samples ...any) {
	for _, sample := range samples {
		var fields []reflect.StructField
		for field := range reflect.TypeOf(sample).Fields() {
			if field.IsExported() && field.Tag.Get("msgpack") != "-" {
				fields = append(fields, field)
			}
		}
		msgpack.Register(sample, func(e *msgpack.Encoder, v reflect.Value) error { return encode(e, v, fields) }, nil)
	}
}

func encode(e *msgpack.Encoder, v reflect.Value, fields []reflect.StructField) error {
	set := make([]*reflect.StructField, 0, 64)
	for i := range fields {
		if !v.Field(fields[i].Index[0]).IsZero() {
			set = append(set, &fields[i])
		}
	}
	err := e.EncodeMapLen(len(set))
	for _, field := range set {
		if err == nil {
			err = e.EncodeString(field.Name)
		}
		if err == nil {
			err = e.EncodeValue(v.Field(field.Index[0]))
		}
	}
	return err
}
