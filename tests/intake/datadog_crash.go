package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

type telemetry struct {
	APIVersion  string `json:"api_version"`
	RequestType string `json:"request_type"`
	TracerTime  uint64 `json:"tracer_time"`
	RuntimeID   string `json:"runtime_id"`
	SeqID       uint64 `json:"seq_id"`
	Origin      string
	Application map[string]string
	Host        map[string]string
	Payload     struct {
		Logs []struct {
			Message, Level, Tags string
			Count                uint32
			IsSensitive          bool `json:"is_sensitive"`
			IsCrash              bool `json:"is_crash"`
		}
	}
}

type crashStack struct {
	Format     string
	Incomplete *bool
	Frames     []struct {
		IP, Path, Function, File string
		Line                     uint32
		RelativeAddress          string `json:"relative_address"`
		FileType                 string `json:"file_type"`
		BuildID                  string `json:"build_id"`
		BuildIDType              string `json:"build_id_type"`
	}
}

type crashInfo struct {
	Schema     string `json:"data_schema_version"`
	UUID       string
	Timestamp  time.Time
	Incomplete *bool
	Error      struct {
		IsCrash       bool `json:"is_crash"`
		Kind, Message string
		ThreadName    string `json:"thread_name"`
		SourceType    string `json:"source_type"`
		Stack         crashStack
		Threads       []struct {
			Crashed bool
			Name    string
			Stack   crashStack
		}
	}
	Metadata struct {
		LibraryName    string `json:"library_name"`
		LibraryVersion string `json:"library_version"`
		Family         string
		Tags           []string
	}
	OS     map[string]string `json:"os_info"`
	Signal struct {
		Address  string `json:"si_addr"`
		Code     int    `json:"si_code"`
		CodeName string `json:"si_code_human_readable"`
		Number   int    `json:"si_signo"`
		Name     string `json:"si_signo_human_readable"`
	} `json:"sig_info"`
	Process struct{ PID, TID uint32 } `json:"proc_info"`
}

func hasAll(object map[string]string, keys ...string) bool {
	for _, key := range keys {
		if object[key] == "" {
			return false
		}
	}
	return true
}

func (t telemetry) valid() bool {
	logs := t.Payload.Logs
	return t.APIVersion == "v2" && t.RequestType == "logs" && t.Origin == "Crashtracker" &&
		t.TracerTime > 0 && t.SeqID > 0 && uuid.MatchString(t.RuntimeID) &&
		hasAll(t.Application, "service_name", "language_name", "language_version", "tracer_version") &&
		hasAll(t.Host, "hostname") &&
		len(logs) == 1 && logs[0].Level == "ERROR" && logs[0].IsCrash && logs[0].IsSensitive
}

func (c crashInfo) valid() bool {
	return c.Schema == "1.8" && uuid.MatchString(c.UUID) && c.Incomplete != nil &&
		c.Error.IsCrash && c.Error.Kind == "UnixSignal" && c.Error.SourceType == "Crashtracking" &&
		c.Error.Stack.Format == "Datadog Crashtracker 1.0" && c.Error.Stack.Incomplete != nil &&
		c.Metadata.LibraryName != "" && c.Metadata.LibraryVersion != "" && c.Metadata.Family != "" &&
		hasAll(c.OS, "architecture", "bitness", "os_type", "version")
}

func readDatadogCrash(request *http.Request, r *record) error {
	if request.Header.Get("Content-Type") != "application/json" ||
		request.Header.Get("DD-Telemetry-API-Version") != "v2" ||
		request.Header.Get("DD-Telemetry-Request-Type") != "logs" {
		return fmt.Errorf("a telemetry header is wrong")
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return err
	}
	var envelope telemetry
	if err := decodeStrictly(body, &envelope); err != nil || !envelope.valid() {
		return fmt.Errorf("invalid telemetry: %v: %+v", err, envelope)
	}
	var crash crashInfo
	message := []byte(envelope.Payload.Logs[0].Message)
	if err := decodeStrictly(message, &crash); err != nil || !crash.valid() {
		return fmt.Errorf("invalid crash report: %v: %+v", err, crash)
	}
	r.Crash = json.RawMessage(message)
	_, err = readTags(crash.Metadata.Tags)
	return err
}
