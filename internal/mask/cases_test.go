package mask

import (
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
)

// cases reads a file of testdata: one text a line, with ⏎ for a line end.
func cases(t testing.TB, name string) (texts []string) {
	t.Helper()
	for line := range strings.Lines(string(must(os.ReadFile("testdata/" + name)))) {
		if line = strings.TrimSuffix(line, "\n"); line != "" && !strings.HasPrefix(line, "## ") {
			texts = append(texts, strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	return texts
}

// shown masks a text as the argument of a call, unless it is JSON, and writes each mask as §.
func shown(text string) string {
	if document, err := canon.Canonicalize([]byte(text)); err == nil && oneOf(text[0], "{[") {
		if masked, _ := (Masker{}).Mask(document); string(masked) == string(document) {
			return text
		}
		return Pattern.ReplaceAllString(Masker{}.MaskText(text), "§")
	}
	masked, _ := Masker{}.Mask(must(canon.Marshal(map[string]string{"command": text})))
	return Pattern.ReplaceAllString(canon.Text(canon.Member(masked, "command")), "§")
}

// In hidden.txt, § stands for a secret of 20 letters and digits, and «this» is a secret as it stands.
func TestEachSecretIsHiddenAndNothingElse(t *testing.T) {
	secrets := []string{"Zx9Qw8Er7Ty6Ui5Op4As", "abcdefghij0123456789", "k3j9x0a7qm2v8c1z5n4b", "9F3A7C1E5B2D8046AC7E", "qTzWbLxKpRvNdYhGsJmC", "S3cretValue1234Abcde"}
	for _, pattern := range cases(t, "hidden.txt") {
		want := pattern
		for strings.Contains(want, "«") {
			before, _, _ := strings.Cut(want, "«")
			_, after, _ := strings.Cut(want, "»")
			want = before + "§" + after
		}
		for _, secret := range secrets {
			text := strings.NewReplacer("§", secret, "«", "", "»", "").Replace(pattern)
			if got := shown(text); got != want {
				t.Errorf("%s\n got %s\nwant %s", text, got, want)
				break
			}
		}
	}
}

func TestWhatIsNoSecretStaysInSight(t *testing.T) {
	for _, text := range cases(t, "shown.txt") {
		if got := shown(text); got != text {
			t.Errorf("%s\n got %s", text, got)
		}
	}
}

func TestTagsShowWhetherTwoSecretsAreEqual(t *testing.T) {
	keyed := func() (p Masker) {
		p.TagWith(must(keyring.In(t.TempDir()).Ensure(keyring.Digest, 1)))
		return p
	}
	here, elsewhere := keyed(), keyed()
	maskIn := func(p Masker, text string) string { return Pattern.FindString(p.MaskText(text)) }
	one := maskIn(here, "PASSWORD=hunter2")
	if same := maskIn(here, `{"password":"hunter2"}`); one == "" || same != one {
		t.Errorf("one secret shows as %s and %s", one, same)
	}
	if other := maskIn(here, "PASSWORD=hunter3"); other == one {
		t.Errorf("two secrets both show as %s", one)
	}
	if maskIn(elsewhere, "PASSWORD=hunter2") == one {
		t.Errorf("%s can be worked out without the key", one)
	}
	if id := here.MaskID(githubToken); id != "⟦masked 40 characters⟧" {
		t.Errorf("an id became %s", id)
	}
}

func TestANameIsFoundHoweverItIsParted(t *testing.T) {
	var names []string
	for _, rules := range nameRules {
		for _, rule := range rules {
			if rule.secrecy > inQuery {
				names = append(names, rule.text)
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		for _, name := range names {
			text := rapid.SampledFrom([]string{"", "a ", `a\n`}).Draw(t, "lead") + name[:1]
			for _, letter := range name[1:] {
				text += rapid.SampledFrom([]string{"", "", "_", "-", "__"}).Draw(t, "separator") + string(letter)
			}
			if text += `="Zx9Qw8Er7Ty6Ui5Op4As"`; !In(Masker{}.MaskText(text)) {
				t.Fatalf("%s is not masked", text)
			}
		}
	})
}

func TestPolicyOverrulesWhatAValueSuggests(t *testing.T) {
	p := New([]string{"pin", "credentials"}, []string{"key"})
	const text = `{"credentials":"omit","key":"Zx9Qw8Er7Ty6Ui5Op4As","pin":"D4"}`
	if got := Pattern.ReplaceAllString(p.MaskText(text), "§"); got != `{"credentials":"§","key":"Zx9Qw8Er7Ty6Ui5Op4As","pin":"§"}` {
		t.Errorf("got %s", got)
	}
}

func TestANameThatPolicyAddsIsFoundInText(t *testing.T) {
	p := New([]string{"Tax ID", "pw"}, nil)
	for _, text := range []string{"tax_id=DE123", "TAX-ID: DE1234567", `taxId = "DE123"`, "a pw=DE123"} {
		if got := p.MaskText(text); strings.Contains(got, "DE123") {
			t.Errorf("%s became %s", text, got)
		}
	}
}

// Splicing the cases gives text that is dense with near misses.
func TestNoMaskInTextCoversShellSyntaxAndAnchorsMissNothing(t *testing.T) {
	pool := rapid.SampledFrom(append(cases(t, "hidden.txt"), cases(t, "shown.txt")...))
	cutOut := rapid.Custom(func(t *rapid.T) string {
		text := strings.NewReplacer("§", "Zx9Qw8Er7Ty6Ui5Op4As", "«", "", "»", "").Replace(pool.Draw(t, "case"))
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		return text[from:rapid.IntRange(from, len(text)).Draw(t, "to")]
	})
	var everywhere anchors // which rule nothing out
	rapid.Check(t, func(t *rapid.T) {
		for range 100 {
			text := strings.Join(rapid.SliceOfN(cutOut, 1, 5).Draw(t, "pieces"), "")
			found := Masker{}.find(text, false)
			for _, secret := range found {
				if hidden := text[secret.from:secret.to]; strings.ContainsAny(hidden, ";|&`<>()\"'") {
					t.Fatalf("%q is hidden in %q", hidden, text)
				}
			}
			if all := (Masker{anchors: &everywhere}).find(text, false); len(all) != len(found) {
				t.Fatalf("%q has secrets at %v, and the anchors lead to %v", text, all, found)
			}
		}
	})
}
