package load_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
)

func ExampleRun() {
	client := clients.Func(func(_ context.Context, _ clients.Request, rec *clients.Record) error {
		rec.MarkSent()
		rec.MarkOutput()
		return nil
	})
	records := load.Run(context.Background(), client, load.Plan{
		Requests: 3,
		Request:  func(i int) clients.Request { return clients.Request{ID: i, Prompt: "Hello."} },
		Arrivals: load.Constant(3, 100),
		Timeout:  time.Minute,
	})
	for _, rec := range records {
		fmt.Println(rec.ID, rec.OK(), "due at", rec.Ready.Sub(records[0].Ready))
	}
	// Output:
	// 0 true due at 0s
	// 1 true due at 10ms
	// 2 true due at 20ms
}
