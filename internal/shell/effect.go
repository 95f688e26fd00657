package shell

import "slices"

// Effects is a set of things that a step does beyond ordinary work in the project.
type Effects uint32

// The effects, in the order of the list that describes them.
const (
	Network Effects = 1 << iota
	Send
	Discard
	Install
	ReadOutside
	UnknownProgram
	UnknownArgument

	ForcePush
	PushMain
	Merge
	Release
	Deploy
	Infrastructure
	Admin
	Credentials
	WriteOutside
	Controls
	Countersign
	Hidden

	grave = (Hidden<<1 - 1) &^ (ForcePush - 1)
)

type description struct{ name, sentence string }

var descriptions = []description{
	{"network", "Contacts another machine."},
	{"send", "Changes something on another machine."},
	{"discard", "Discards local work."},
	{"install", "Installs or runs a package that the project does not list."},
	{"read-outside", "Reads outside the project."},
	{"unknown-program", "Runs something whose effect is not known."},
	{"unknown-argument", "Has an argument that is known only when it runs."},
	{"force-push", "Overwrites or deletes history on a remote."},
	{"push-main", "May push to the main branch."},
	{"merge", "Merges or approves a pull request."},
	{"release", "Publishes a release."},
	{"deploy", "Deploys."},
	{"infrastructure", "May change a cloud, a cluster, a database or another host."},
	{"admin", "Takes an administrator's rights, or changes the system."},
	{"credentials", "Touches credentials."},
	{"write-outside", "Writes or deletes outside the project."},
	{"controls", "Changes or skips hooks, agent settings or CI."},
	{"countersign", "Touches Countersign's own commands or files."},
	{"hidden", "Could hide any other action."},
}

// ParseEffect returns the effect of that name, or 0.
func ParseEffect(name string) Effects {
	if i := slices.IndexFunc(descriptions, func(d description) bool { return d.name == name }); i >= 0 {
		return 1 << i
	}
	return 0
}

// AllEffects holds every effect.
const AllEffects = Hidden<<1 - 1

// Grave reports whether the set holds an effect that the starter policy sends to a second person.
func (e Effects) Grave() bool { return e&grave != 0 }

// Names returns the effects as policy spells them.
func (e Effects) Names() []string { return e.describe(func(d description) string { return d.name }) }

// Sentences returns the effects in words for a reviewer.
func (e Effects) Sentences() []string {
	return e.describe(func(d description) string { return d.sentence })
}

func (e Effects) describe(part func(description) string) (parts []string) {
	for i, d := range descriptions {
		if e&(1<<i) != 0 {
			parts = append(parts, part(d))
		}
	}
	return parts
}
