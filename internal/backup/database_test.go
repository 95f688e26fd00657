package backup

import "testing"

func TestNoPasswordReachesACommandLine(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://ann:hunter2@db/desk?sslmode=require&pool_max_conns=9":           "postgres://ann@db/desk?sslmode=require",
		"postgres://db/desk?password=hunter2&user=ann":                              "postgres://db/desk?user=ann",
		"postgres://ann:p@ss@a:1,b:2/desk?search_path=x&statement_cache_capacity=0": "postgres://ann@a:1,b:2/desk",
		"postgresql://db:5432/desk?timezone=UTC&options=-c+jit%3Doff":               "postgresql://db:5432/desk?options=-c%20jit%3Doff",
		"host=db search_path=x description_cache_capacity=1":                        "host=db",
		"host=db password=hunter2 pool_max_conns=9 user=ann":                        "host=db user=ann",
		`host=db password = 'hunter \'2\' port=1' dbname='the desk'`:                "host=db dbname='the desk'",
	} {
		if got := forLibpq(address); got != want {
			t.Errorf("%s became %s, want %s", address, got, want)
		}
	}
}
