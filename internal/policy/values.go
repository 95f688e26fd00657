package policy

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// textOf spells a text, number or truth value, so that 7 and "7" are one key.
func textOf(value ref.Val) (string, error) {
	switch v := value.(type) {
	case *types.Err:
		return "", v
	case types.String, types.Int, types.Uint, types.Bool:
		return string(v.ConvertToType(types.StringType).(types.String)), nil
	case types.Double:
		if number := float64(v); !math.IsInf(number, 0) && !math.IsNaN(number) {
			return strconv.FormatFloat(number, 'f', -1, 64), nil
		}
	}
	return "", errors.New("it gave neither text nor a number")
}

func (e *expression) text(s *scope) (string, error) {
	value, err := e.eval(s)
	if err != nil {
		return "", err
	}
	return textOf(value)
}

// encode returns a value as JSON, with its members in order.
func encode(value ref.Val) (jsontext.Value, error) {
	native, err := nativeOf(value)
	if err != nil {
		return nil, err
	}
	return json.Marshal(native, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

func nativeOf(value ref.Val) (native any, err error) {
	switch v := value.(type) {
	case *types.Err:
		return nil, v
	case types.Null:
		return nil, nil
	case types.String, types.Int, types.Uint, types.Double, types.Bool:
		return v.Value(), nil
	case types.Timestamp, types.Duration:
		return v.ConvertToType(types.StringType).Value(), nil
	case *types.Optional:
		return nativeOf(v.GetValue())
	case traits.Lister:
		items := []any{}
		for each := v.Iterator(); err == nil && each.HasNext() == types.True; {
			native, err = nativeOf(each.Next())
			items = append(items, native)
		}
		return items, err
	case traits.Mapper:
		members := map[string]any{}
		for each := v.Iterator(); err == nil && each.HasNext() == types.True; {
			name := each.Next()
			members[fmt.Sprint(name.Value())], err = nativeOf(v.Get(name))
		}
		return members, err
	}
	return nil, fmt.Errorf("a %s has no form in JSON", value.Type().TypeName())
}

func (e *expression) json(s *scope) (jsontext.Value, error) {
	value, err := e.eval(s)
	if err != nil {
		return nil, err
	}
	return encode(value)
}
