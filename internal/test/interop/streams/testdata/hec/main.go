// Command hec runs the OpenTelemetry Collector's Splunk HEC receiver on an
// address, and writes the body of each event that it takes as a line of a file.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/splunkhecreceiver"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

func main() {
	address, path := os.Args[1], os.Args[2]
	out, err := os.Create(path)
	check(err)
	write, err := consumer.NewLogs(func(_ context.Context, logs plog.Logs) error {
		for _, resource := range logs.ResourceLogs().All() {
			for _, scope := range resource.ScopeLogs().All() {
				for _, record := range scope.LogRecords().All() {
					_, err := fmt.Fprintf(out, "%d %s\n", record.Timestamp().AsTime().UnixMilli(), record.Body().AsString())
					check(err)
				}
			}
		}
		return nil
	})
	check(err)

	factory := splunkhecreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{"endpoint": address}).Unmarshal(config))
	receiver, err := factory.CreateLogs(context.Background(), receivertest.NewNopSettings(factory.Type()), config, write)
	check(err)
	check(receiver.Start(context.Background(), componenttest.NewNopHost()))
	select {}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
