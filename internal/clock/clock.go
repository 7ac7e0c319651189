// Package clock is how code that decides is given the time, so that a simulator can
// give it another.
package clock

import "time"

// A Clock tells the time, and calls functions later.
type Clock interface {
	Now() time.Time
	// AfterFunc calls f once d has passed, and never from within this call.
	AfterFunc(d time.Duration, f func()) Timer
}

// A Timer is a call that a Clock is to make.
type Timer interface {
	// Stop prevents the call, and reports false if it came too late for that.
	Stop() bool
}

// System is the real Clock. It makes each call in a goroutine of its own.
type System struct{}

// Now implements Clock.
func (System) Now() time.Time { return time.Now() }

// AfterFunc implements Clock.
func (System) AfterFunc(d time.Duration, f func()) Timer { return time.AfterFunc(d, f) }
