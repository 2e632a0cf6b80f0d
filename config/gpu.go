package config

// GPU says where the state of the server's GPUs is read during a run.
type GPU struct {
	// Where to read power, memory and throttling: nvidia-smi on this machine, or the URL of a DCGM or AMD exporter.
	Source string `tare:"source" secret:"url"`

	// The GPUs that the server uses, by index or UUID, such as 0,1. Unset, all count.
	Devices string `tare:"devices" list:"true"`
}

// NvidiaSMI is the Source that runs that program.
const NvidiaSMI = "nvidia-smi"
