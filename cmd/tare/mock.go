package main

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/mockserver"
)

// mockSettings names the settings that shape the mocks.
var mockSettings = []string{
	"config", "clock",
	"text.server_ttfc_ms", "text.server_tpoc_ms", "text.num_response_chunks",
	"tts.server_ttfc_ms", "tts.server_tpoc_ms", "tts.num_response_chunks",
	"stt.server_ttfc_ms", "stt.server_tpoc_ms", "stt.num_response_chunks",
	"engine.prefill_ms", "engine.decode_ms", "engine.batch_decode_ms", "engine.slots", "engine.context_tokens",
	"engine.linger_ms", "engine.stall_every", "engine.stall_ms", "engine.freeze_every_s", "engine.freeze_ms",
}

func mockCommand() *cobra.Command {
	const defaultAddr = "127.0.0.1:8000"
	var addr, engineAddr string
	cmd := &cobra.Command{
		Use:   "mock",
		Short: "Serve the mocks to any client, and print what they really delivered",
		Long: `Serve all the mocks on one port, each on a fixed schedule, and on a second port
the mock engine, which has a queue and a prefix cache. Both URLs are printed
when they are ready. The model is ` + mockserver.Model + `, and any key is accepted.

On Ctrl-C or SIGTERM it prints what it really delivered on each pathway, so that
another tool's figures can be held against the truth.`,
		Example: "  tare mock --text.server_ttfc_ms 50 --text.server_tpoc_ms 10",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return usageError(cmd, fmt.Errorf("mock takes only flags, and got %q", args[0]))
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			mocks, engine, err := mockConfigs(cmd)
			if err != nil {
				return err
			}
			mocks.Addr, engine.Addr = cmp.Or(addr, defaultAddr), engineAddr
			return serveMocks(cmd.Context(), cmd.OutOrStdout(), mocks, engine)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", defaultAddr, "`host:port` of the mocks; port 0 is any free one")
	cmd.Flags().StringVar(&engineAddr, "engine-addr", "127.0.0.1:0", "`host:port` of the mock engine")
	addSettings(cmd, describe(mockSettings), hyphenated)
	return cmd
}

func mockConfigs(cmd *cobra.Command) (mocks, engine mockserver.Config, err error) {
	loaded, err := loadSettings(cmd)
	p := loaded.Preflight
	mocks = mockserver.Config{
		Text:          mockserver.Schedule{First: p.Text.ServerTTFC, Gap: p.Text.ServerTPOC, Chunks: p.Text.NumResponseChunks},
		TTS:           mockserver.Schedule{First: p.TTS.ServerTTFC, Gap: p.TTS.ServerTPOC, Chunks: p.TTS.NumResponseChunks},
		STT:           mockserver.Schedule{First: p.STT.ServerTTFC, Gap: p.STT.ServerTPOC, Chunks: p.STT.NumResponseChunks},
		PortableClock: !clock.Named(p.Clock).Tuned(),
	}
	engine = mocks
	engine.Engine = target.Engine(loaded.Gates)
	return mocks, engine, err
}

// serveMocks serves until ctx ends.
func serveMocks(ctx context.Context, w io.Writer, mocksConfig, engineConfig mockserver.Config) error {
	mocks, err := mockserver.Listen(mocksConfig)
	if err != nil {
		return fmt.Errorf("--addr: %w", err)
	}
	engine, err := mockserver.Listen(engineConfig)
	if err != nil {
		mocks.Close()
		return fmt.Errorf("--engine-addr: %w", err)
	}
	defer host.Settle(nil, 0)()
	fmt.Fprintf(w, "mocks:  %s\nengine: %s\nready, with the model %s; Ctrl-C prints what was delivered\n", mocks.URL, engine.URL, mockserver.Model)
	<-ctx.Done()
	mocks.Close()
	engine.Close()

	var d delivered
	d.add("", mocks.Records())
	d.add("engine/", engine.Records())
	_, err = io.WriteString(w, "\n"+d.String())
	return err
}
