package approval

import "testing"

func TestARejectionNamesFailedChecksAndExceededLimits(t *testing.T) {
	got := Brief{Failed: []string{"It has not shipped", "It is paid"}, Over: []string{"daily"}}.Rejection()
	if want := "These checks failed: It has not shipped; It is paid. This limit is exceeded: daily."; got != want {
		t.Errorf("got %q", got)
	}
}
