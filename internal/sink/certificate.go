package sink

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

// tlsConfig trusts the pinned certificates, or else the given authority, or else the system's.
func (c Config) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	switch {
	case c.CA != "" && c.Pin != "":
		return nil, invalid("pin", "Give a certificate authority or a fingerprint, not both.")
	case c.CA != "":
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(c.CA)) {
			return nil, invalid("ca", "The certificate authority must be in PEM form, starting with -----BEGIN CERTIFICATE-----.")
		}
	case c.Pin != "":
		pins, err := parsePins(c.Pin)
		if err != nil {
			return nil, err
		}
		// The fingerprint takes the place of the chain, the names and the dates.
		config.InsecureSkipVerify = true
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if shown := fingerprint(state.PeerCertificates[0]); !slices.Contains(pins, shown) {
				return fail(Pause, "The receiver's certificate is not the pinned one. Its SHA-256 fingerprint is %s.", shown)
			}
			return nil
		}
	}
	return config, nil
}

// pinDecoration is what openssl and browsers print around a fingerprint's digits.
var pinDecoration = regexp.MustCompile(`sha-?256( fingerprint)?[=:]|[:,\s]`)

// parsePins reads one fingerprint, or several while the receiver changes over.
func parsePins(text string) (pins []string, err error) {
	digits, err := hex.DecodeString(pinDecoration.ReplaceAllString(strings.ToLower(text), ""))
	if err != nil || len(digits) == 0 || len(digits)%sha256.Size != 0 {
		return nil, invalid("pin", "A fingerprint is 64 hex digits, as this prints it: openssl x509 -noout -fingerprint -sha256 -in CERTIFICATE")
	}
	for pin := range slices.Chunk(digits, sha256.Size) {
		pins = append(pins, hex.EncodeToString(pin))
	}
	return pins, nil
}

func fingerprint(certificate *x509.Certificate) string {
	sum := sha256.Sum256(certificate.Raw)
	return hex.EncodeToString(sum[:])
}

// untrusted gives the fingerprint, for the admin to compare with the receiver's own and pin.
func untrusted(err *tls.CertificateVerificationError) *Failure {
	return fail(Pause, "The receiver's certificate is not trusted (%.150v). Its SHA-256 fingerprint is %s.", err.Err, fingerprint(err.UnverifiedCertificates[0]))
}
