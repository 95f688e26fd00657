// Package sink talks to outside services. It keeps no state in the database.
//
// A Stream carries ledger entries: it packs Items into batches and works out
// what to do with a refusal, while each service only frames an item and reads
// an answer. A Channel carries one Message to people. Every connection
// to an address that an admin gave goes through the guarded dialer in dial.go, and
// every error is a *Failure whose text holds no secret and nothing that the receiver echoed.
package sink
