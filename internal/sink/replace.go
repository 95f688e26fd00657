package sink

import "cmp"

// Replacement is new settings for a service. Those that are empty stay as they were.
type Replacement struct {
	Config
	DropSecret bool // and what goes with it, such as a user name
	DropTrust  bool // the authority or the pin
}

// Replace returns c with r applied, and the names of the settings that it gives or drops.
func (c Config) Replace(r Replacement) (next Config, changed []string, err error) {
	next = c
	if r.DropSecret {
		next.Secret, next.Username, next.TokenURL, next.ClientID, next.Scope = "", "", "", "", ""
	}
	if r.DropTrust || r.CA+r.Pin != "" {
		next.CA, next.Pin = "", ""
	}
	for _, setting := range []struct {
		name, was, given string
		value            *string
	}{
		{"URL", c.URL, r.URL, &next.URL},
		{"secret", c.Secret, r.Secret, &next.Secret},
		{"certificate authority", c.CA, r.CA, &next.CA},
		{"fingerprint", c.Pin, r.Pin, &next.Pin},
		{"from address", c.From, r.From, &next.From},
		{"user name", c.Username, r.Username, &next.Username},
		{"token URL", c.TokenURL, r.TokenURL, &next.TokenURL},
		{"client id", c.ClientID, r.ClientID, &next.ClientID},
		{"scope", c.Scope, r.Scope, &next.Scope},
	} {
		if *setting.value = cmp.Or(setting.given, *setting.value); setting.given != "" || *setting.value != setting.was {
			changed = append(changed, setting.name)
		}
	}
	switch {
	case changed == nil:
		return c, nil, invalid("secret", "Nothing would change. Fill in what you want to replace.")
	case next.Secret != "" && r.Secret == "" && (next.URL != c.URL || next.TokenURL != c.TokenURL):
		// Otherwise an admin could have a secret that they do not know sent to a server of their own.
		return c, nil, invalid("secret", "With a new address, enter the secret again.")
	}
	return next, changed, nil
}
