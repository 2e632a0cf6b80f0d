package baseline_test

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tarebench/tare/baseline"
)

func ExampleStore() {
	dir, err := os.MkdirTemp("", "baselines")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	store := baseline.Store{Dir: dir}
	key := baseline.Key{Machine: baseline.ThisMachine(), Check: "ttft-cold", Model: "small"}
	run := baseline.Run{RecordedAt: time.Now(), Series: map[string][][]float64{"ttft_ms/256": {{10.2, 10.4}}}}
	if err := store.Add(key, nil, run); err != nil {
		panic(err)
	}
	if f, err := store.Load(key); err == nil {
		fmt.Println(f.Runs[0].Series)
	}

	key.Model = "large"
	_, err = store.Load(key)
	if missing, ok := errors.AsType[*baseline.MissingError](err); ok {
		fmt.Println(missing.Differences[0])
	}
	// Output:
	// map[ttft_ms/256:[[10.2 10.4]]]
	// model is small in the baseline and large now
}
