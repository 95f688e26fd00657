package mask

import (
	"regexp"
	"strings"
)

// secrecy is how surely a name says that its value is a credential. The less sure, the more the value must look like one.
type secrecy int8

const (
	ordinary    secrecy = iota
	inQuery             // sig: a long value, in a URL's query
	ifLong              // deploy_token: a long value that is no name
	unlessName          // token: anything but a name, such as USDC
	unlessLabel         // secret: anything but a name of several words, such as prod-db
	unlessPath          // pwd: anything but a folder
	asField             // cookie: any value of a JSON field; in text, as unlessName
	always
)

// nameRule is a folded name, or the ending of one.
type nameRule struct {
	text     string
	isEnding bool
	secrecy  secrecy
}

// nameRules is indexed by endingOf, and the first that matches holds. A star stands for any beginning.
var nameRules = func() (index [256][]nameRule) {
	add := func(level secrecy, names string) {
		for name := range strings.FieldsSeq(names) {
			text, isEnding := strings.CutPrefix(name, "*")
			ending := endingOf([]byte(text))
			index[ending] = append(index[ending], nameRule{text, isEnding, level})
		}
	}
	add(ordinary, `*pagetoken *nexttoken *continuationtoken *paginationtoken *startingtoken *cursortoken *synctoken *resumetoken
		*idempotencytoken *requesttoken *cancellationtoken *publickey *pubkey *publishablekey *cachekey *idempotencykey
		*partitionkey *objectkey *s3key *rowkey oldpwd`)
	add(always, `pin otp cvv cvc cvv2 psk *password *passwords *passwd *passphrase *passcode *cardnumber *securitycode
		*apikey *privatekey *secretkey *accesskey *signingkey *encryptionkey *authkey *accountkey *masterkey *subscriptionkey
		*functionskey *presharedkey *secretkeybase *clientkeydata *privatekeydata *sharedaccesssignature *seedphrase *recoverycode *passwort
		*accesstoken *refreshtoken *idtoken *authtoken *apitoken *bearertoken *sessiontoken *securitytoken *sastoken
		*bottoken *privatetoken *githubtoken *gitlabtoken *slacktoken *npmtoken *usertoken *vaulttoken
		*clientsecret *apisecret *appsecret *jwtsecret *webhooksecret *signingsecret *sharedsecret *sessionsecret *consumersecret
		*keysecret *tokensecret *secretvalue *secretstring
		*passwordconfirmation *passwordconfirm *passwordhash *password1 *password2 *dbpwd
		*dbpass *smtppass *mailpass *adminpass *rootpass *userpass *storepass *keypass *sshpass requirepass masterauth *rediscliauth`)
	add(asField, `jwt mnemonic cookie setcookie authorization proxyauthorization *credential *credentials`)
	add(unlessPath, `*pwd`)
	add(unlessLabel, `*secret`)
	add(unlessName, `token pass`)
	add(ifLong, `*token *auth *appkey *applicationkey *licensekey *clientkey *consumerkey *servicekey *rolekey *adminkey *accesskeyid
		*sessionkey *hmackey *deploykey *storagekey *bearer pw`)
	add(inQuery, `sig *urlsig *signature key code sas hmac appid`)
	return index
}()

// endingOf is a hash of the last two letters of a name.
func endingOf(folded []byte) byte { return folded[len(folded)-2]*27 + folded[len(folded)-1] }

// secretNames is the field names that policy adds (true) and exempts (false), folded.
type secretNames map[string]bool

func (s secretNames) secrecy(name string) secrecy {
	var buffer [64]byte
	folded := appendFolded(buffer[:0], name)
	if secret, listed := s[string(folded)]; secret {
		return always
	} else if listed || len(folded) < 2 {
		return ordinary
	}
	for _, rule := range nameRules[endingOf(folded)] {
		if lead := len(folded) - len(rule.text); lead < 0 || lead > 0 && !rule.isEnding || string(folded[lead:]) != rule.text {
			continue
		}
		if rule.secrecy == ordinary {
			return ordinary
		}
		return max(rule.secrecy, variableSecrecy(name))
	}
	return variableSecrecy(name)
}

// hardwarePin is GPIO17, PA_5, or a number that is too short for a PIN.
var hardwarePin = regexp.MustCompile(`^((?i:GPIO|GP|IO|BCM|ADC|P[A-K]?|[AD])[_.]?)?\d\d?$`)

// isHarmless knows the values that show a credential's name to have its other meaning, unless policy has added that name.
func (s secretNames) isHarmless(name, value string) bool {
	switch name = fold(name); name {
	case "credentials": // of a browser's fetch
		return !s[name] && (value == "include" || value == "same-origin" || value == "omit")
	case "pin":
		return !s[name] && hardwarePin.MatchString(value)
	}
	return false
}

// variableSecrecy judges the name of an environment variable, which says more than a field's: HF_TOKEN is a credential, and page_token is not.
func variableSecrecy(name string) secrecy {
	if !isVariable(name) {
		return ordinary
	}
	last := name[strings.LastIndexByte(name, '_')+1:]
	switch last {
	case "TOKEN", "PASS", "SECRET":
		if last != name || name == "SECRET" {
			return always
		}
	case "KEY", "SALT":
		if last != name {
			return ifLong
		}
	case "ID", "NAME", "ARN", "FILE", "PATH", "DIR", "URL", "URI", "ENDPOINT", "TYPE", "HEADER", "VERSION", "ADDRESS", "REF":
	default: // API_KEY_PROD
		for _, inner := range []string{"PASSWORD_", "SECRET_", "TOKEN_", "API_KEY_"} {
			if strings.Contains(name, inner) {
				return ifLong
			}
		}
	}
	return ordinary
}

func isVariable(name string) bool { return name != "" && variableChars.span(name) == len(name) }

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

func fold(name string) string { return string(appendFolded(nil, name)) }

// namesID reports whether a name is that of an identifier, such as order_id or recordIds.
func namesID(name string) bool {
	name = strings.TrimSuffix(name, "s")
	return name == "id" || hasSuffix(name, "_id", "-id", "Id", "ID")
}
