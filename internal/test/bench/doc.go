// Package bench measures the real program against its peers, its last release and PostgreSQL's own speed, in one run.
//
//	make bench                                  everything, at 5 million records
//	make bench ONLY=Ratios                      the headline figures
//	make bench ONLY=Ratios/gate ARGS=-profile=/tmp/profiles
//	make bench ONLY=Large/export ARGS=-records=200000
//
// A benchmark starts a rig, measures, and reports each figure beside its target.
// Those that need the large ledger add themselves to pages, errands or largeJobs instead.
// The run fails if a route or a command has no timing; ARGS=-every-timing lists them all.
package bench
