package params

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxNumber is the largest count that an option or parameter takes.
const MaxNumber = 1<<31 - 1

// maxTime is the longest time that an option or parameter takes.
const maxTime = 100 * 365 * 24 * time.Hour

var errNoValue = errors.New("the value is empty")

// ParseBool reads any of the ways that PRRTE spells true and false.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "1", "true", "t", "yes", "y", "on", "enable", "enabled":
		return true, nil
	case "0", "false", "f", "no", "n", "off", "disable", "disabled":
		return false, nil
	case "":
		return false, errNoValue
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// ParseNumber reads a whole number from 0 to MaxNumber.
func ParseNumber(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > MaxNumber {
		return 0, fmt.Errorf("%q is not a whole number from 0 to %d", text, MaxNumber)
	}
	return n, nil
}

// ParseSeconds reads a time as seconds ("90", "0.5"), as [[[days:]hours:]
// minutes:]seconds, or with units ("1m30s").
func ParseSeconds(text string) (time.Duration, error) {
	if text == "" {
		return 0, errNoValue
	}
	seconds, ok := clockSeconds(text)
	if d, err := time.ParseDuration(text); !ok && err == nil {
		seconds = d.Seconds()
		ok = d >= 0
	}
	if !ok || seconds > maxTime.Seconds() {
		return 0, fmt.Errorf("%q is not a time such as 90, 1:30 or 1m30s", text)
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

func clockSeconds(text string) (seconds float64, ok bool) {
	units := []float64{24 * 3600, 3600, 60, 1}
	fields := strings.Split(text, ":")
	if len(fields) > len(units) {
		return 0, false
	}
	for i, field := range fields {
		n, err := strconv.ParseFloat(field, 64)
		if err != nil || strings.Trim(field, "0123456789.") != "" {
			return 0, false
		}
		seconds += n * units[len(units)-len(fields)+i]
	}
	return seconds, true
}
