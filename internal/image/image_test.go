package image

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

type item struct {
	flag    bool
	counter int64
	name    string
	next    *item
}

type world struct {
	inner      *int64 // It is met before the item that it points into.
	items      []item
	tail       []item
	own        item
	self       *item
	by, same   map[*item]map[string][]byte
	anything   []any
	err        error
	when, zero time.Time
	empty, no  []string
	nothing    *struct{}
	then       func()
}

func roundTrip(t *testing.T, w *world) *world {
	codec := For[world](item{}, &item{})
	data, err := codec.Encode(w)
	require.NoError(t, err)
	var again world
	require.NoError(t, codec.Decode(data, &again))
	return &again
}

func TestWhatWasSharedIsSharedAgain(t *testing.T) {
	w := &world{items: []item{{flag: true, name: "a"}, {counter: 7, name: "a"}}}
	w.inner, w.tail, w.self = &w.items[1].counter, w.items[1:], &w.own
	w.own.next = &w.own
	w.by = map[*item]map[string][]byte{&w.items[0]: {"key": []byte("value")}}
	w.same = w.by
	w.anything = []any{nil, item{next: &w.own}, &w.items[1]}

	got := roundTrip(t, w)
	require.Equal(t, w.items, got.items)
	require.Same(t, &got.items[1].counter, got.inner)
	require.Same(t, &got.items[1], &got.tail[0])
	require.Same(t, &got.own, got.self)
	require.Same(t, &got.own, got.own.next)
	require.Equal(t, "value", string(got.by[&got.items[0]]["key"]))
	clear(got.by)
	require.Empty(t, got.same)
	require.Nil(t, got.anything[0])
	require.Same(t, &got.own, got.anything[1].(item).next)
	require.Same(t, &got.items[1], got.anything[2])
}

func TestValuesComeBack(t *testing.T) {
	w := &world{err: errors.New("text"), when: time.Now().Round(0), empty: []string{}, nothing: &struct{}{}}
	got := roundTrip(t, w)
	require.Equal(t, w, got)
	require.True(t, got.zero.IsZero())
	require.Nil(t, got.no)
}

func TestALongChainNeedsNoDeepStack(t *testing.T) {
	w := &world{}
	for i := range 100_000 {
		w.self = &item{name: fmt.Sprint(i), next: w.self}
	}
	length := 0
	for at := roundTrip(t, w).self; at != nil; at = at.next {
		length++
	}
	require.Equal(t, 100_000, length)
}

func TestWhatCannotBeWrittenDownIsNamed(t *testing.T) {
	_, err := For[world]().Encode(&world{then: func() {}})
	require.ErrorContains(t, err, "holds a func()")
	_, err = For[world]().Encode(&world{anything: []any{1.5}})
	require.ErrorContains(t, err, "float64 is not listed")
	data, err := For[item]().Encode(&item{})
	require.NoError(t, err)
	require.ErrorIs(t, For[world]().Decode(data, &world{}), ErrOtherBuild)
}
