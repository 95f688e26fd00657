package handlers

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
)

// units turns a length of time as people type it into the form of a policy file.
var units = strings.NewReplacer(" ", "", "minutes", "m", "minute", "m", "mins", "m", "min", "m", "hours", "h", "hour", "h", "days", "d", "day", "d")

// standingIn reads an approver's "and the like". It is nil when both fields are empty.
func standingIn(form url.Values) (*approval.Scope, error) {
	length, uses := units.Replace(strings.ToLower(form.Get("standing_for"))), strings.TrimSpace(form.Get("standing_uses"))
	if length == "" && uses == "" || form.Get("action") != approval.Approve {
		return nil, nil
	}
	scope := &approval.Scope{}
	if length != "" && (scope.For.UnmarshalText([]byte(length)) != nil || scope.For == 0) {
		return nil, fault.Incomplete("invalid_field", "Write for how long like 30m or 2h, or leave it empty.").At("/standing_for")
	}
	if uses != "" {
		if scope.Uses, _ = strconv.Atoi(uses); scope.Uses < 1 {
			return nil, fault.Incomplete("invalid_field", "Write how many more calls as a whole number from 1, or leave it empty.").At("/standing_uses")
		}
	}
	return scope, nil
}
