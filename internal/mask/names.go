package mask

import (
	"bytes"
	"slices"
	"strings"
)

// secretNames is the field names that policy adds (true) and exempts (false), folded.
type secretNames map[string]bool

// A field holds a credential when its folded name is one of secretWords or ends in one of secretEndings.
var (
	secretWords   = byLastLetter(`token pin otp cvv cvc cvv2 jwt cookie setcookie authorization proxyauthorization`)
	secretEndings = byLastLetter(`password passwords passwd passphrase passcode secret credential credentials
		apikey privatekey secretkey accesskey signingkey encryptionkey cardnumber securitycode
		accesstoken refreshtoken idtoken authtoken apitoken bearertoken sessiontoken securitytoken
		bottoken privatetoken githubtoken gitlabtoken slacktoken npmtoken usertoken
		passwordconfirmation passwordconfirm passwordhash password1 password2 dbpass dbpwd secretvalue secretstring authkey`)
)

func byLastLetter(words string) (index [256][][]byte) {
	for word := range bytes.FieldsSeq([]byte(words)) {
		last := word[len(word)-1]
		index[last] = append(index[last], word)
	}
	return index
}

func (s secretNames) has(name string) bool {
	var buffer [64]byte
	folded := appendFolded(buffer[:0], name)
	if secret, listed := s[string(folded)]; listed || len(folded) == 0 {
		return secret
	}
	last := folded[len(folded)-1]
	return slices.ContainsFunc(secretEndings[last], func(ending []byte) bool { return bytes.HasSuffix(folded, ending) }) ||
		slices.ContainsFunc(secretWords[last], func(word []byte) bool { return bytes.Equal(folded, word) }) ||
		strings.HasSuffix(name, "_TOKEN") // such an environment variable is a credential, where a field such as page_token is not
}

// appendFolded drops case and separators, so that apiKey, api_key and API-KEY are one name.
func appendFolded(folded []byte, name string) []byte {
	for i := range len(name) {
		switch c := name[i]; {
		case 'A' <= c && c <= 'Z':
			folded = append(folded, c+'a'-'A')
		case c != '_' && c != '-' && c != ' ' && c != '.':
			folded = append(folded, c)
		}
	}
	return folded
}
