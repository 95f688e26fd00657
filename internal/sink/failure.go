package sink

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"strings"
	"time"
	"unicode"
)

// Verdict is what to do about a failure.
type Verdict int

// The verdicts.
const (
	Retry    Verdict = iota // the service is busy or down
	Pause                   // the set-up is wrong: tell an admin, and try again slowly
	Disable                 // the receiver says it is gone: wait for an admin
	Refuse                  // this content will never be taken
	Postpone                // this recipient cannot be reached now, though others can
)

// Failure is a delivery that did not succeed.
type Failure struct {
	Verdict    Verdict
	Reason     string
	RetryAfter time.Duration // what the service asked for
	culprit    *int          // the item of the batch that it refused; those before it were taken
}

func (f *Failure) Error() string { return f.Reason }

func fail(verdict Verdict, format string, args ...any) *Failure {
	return &Failure{Verdict: verdict, Reason: printable(fmt.Sprintf(format, args...), 300)}
}

// FailureOf returns the Failure in err, or makes one that says to retry.
func FailureOf(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted(certificate)
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return fail(Retry, "The service did not answer in time.")
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err // the URL may be a secret
	}
	return fail(Retry, "The connection failed: %v", err)
}

// Delay is how long to wait after the nth failure in a row, counted from 1.
func (f *Failure) Delay(n int) time.Duration {
	first, longest := 100*time.Millisecond, time.Minute
	if f.Verdict == Pause || f.Verdict == Refuse {
		first, longest = 15*time.Second, 5*time.Minute
	}
	delay := min(first<<min(n-1, 20), longest)
	return max(delay+rand.N(delay/4), f.RetryAfter)
}

// printable clips text to limit characters on one line, with nothing invisible in it.
func printable(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
