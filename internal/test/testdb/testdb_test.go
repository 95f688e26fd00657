package testdb_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/test/testdb"
)

func TestAdvanceAddsUpAndReachesOpenConnections(t *testing.T) {
	url := testdb.New(t)
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for want := range 3 {
		var days int
		if err := conn.QueryRow(t.Context(), "SELECT round(extract(epoch FROM db_now() - now()) / 86400)::int").Scan(&days); err != nil {
			t.Fatal(err)
		}
		if days != 400*want {
			t.Errorf("the clock is %d days ahead, want %d", days, 400*want)
		}
		testdb.Advance(t, url, 400*24*time.Hour)
	}
}
