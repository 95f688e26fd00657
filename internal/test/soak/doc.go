// Package soak runs two real servers under mixed load while it kills and freezes them, cuts their connections
// and drops their packets, crashes PostgreSQL, fails over, moves the clock and fills the disk. Run it with make soak.
package soak
