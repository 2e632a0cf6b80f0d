package load_test

import (
	"context"
	"fmt"
	"slices"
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

// A session of two turns. The second is due 10 ms after the first answer ends.
func ExamplePlay() {
	client := clients.Func(func(_ context.Context, _ clients.Request, rec *clients.Record) error {
		rec.MarkSent()
		rec.MarkOutput()
		return nil
	})
	session := load.Session{
		First: clients.Request{ID: 1, Prompt: "Hello."},
		Next: func(prev *clients.Record) (clients.Request, time.Duration, bool) {
			return clients.Request{ID: 2, Prompt: "Go on."}, 10 * time.Millisecond, prev.ID == 1 && prev.OK()
		},
	}
	records := load.Play(context.Background(), client, load.Schedule{Sessions: slices.Values([]load.Session{session})})
	fmt.Println(len(records), "turns, with a pause of", records[1].Ready.Sub(records[0].Ended))
	// Output: 2 turns, with a pause of 10ms
}
