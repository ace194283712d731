package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"
)

// Pyroscope's default limits.
const (
	maxProfileSize  = 4 << 20
	maxSamples      = 16000
	maxDepth        = 1000
	maxLabels       = 30
	maxLabelValue   = 2048
	maxActiveSeries = 5000
	bytesPerSecond  = 4 << 20
	burstBytes      = 2 << 20
)

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

type pyroscope struct {
	latency time.Duration

	sync.Mutex
	tokens   float64
	refilled time.Time
	// For each series, the id of the profile that it has at each millisecond.
	series map[string]map[int64]string
}

func newPyroscope(latency time.Duration) *pyroscope {
	return &pyroscope{latency: latency, series: map[string]map[int64]string{}}
}

// fields reads a message all of whose fields are length-delimited and numbered 1 or 2.
func fields(message []byte) (first, second [][]byte, err error) {
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeTag(message)
		if size < 0 || kind != protowire.BytesType || number > 2 {
			return nil, nil, fmt.Errorf("unexpected field %d", number)
		}
		value, valueSize := protowire.ConsumeBytes(message[size:])
		if valueSize < 0 {
			return nil, nil, protowire.ParseError(valueSize)
		}
		if number == 1 {
			first = append(first, value)
		} else {
			second = append(second, value)
		}
		message = message[size+valueSize:]
	}
	return first, second, nil
}

// pair reads a message that has each of its two fields once.
func pair(message []byte) ([]byte, []byte, error) {
	first, second, err := fields(message)
	if err != nil || len(first) != 1 || len(second) != 1 {
		return nil, nil, fmt.Errorf("a label or a sample is incomplete: %v", err)
	}
	return first[0], second[0], nil
}

func addLabel(labels map[string]string, name, value string) error {
	if _, repeated := labels[name]; repeated || !labelName.MatchString(name) {
		return fmt.Errorf("the label name %q is invalid or repeated", name)
	}
	if len(value) > maxLabelValue || !utf8.ValidString(value) {
		return fmt.Errorf("the value of %s is invalid", name)
	}
	labels[name] = value
	if len(labels) > maxLabels {
		return fmt.Errorf("a series has too many labels")
	}
	return nil
}

func readPush(body []byte) (labels map[string]string, raw []byte, id string, err error) {
	series, _, err := fields(body)
	if err != nil || len(series) != 1 {
		return nil, nil, "", fmt.Errorf("only one series can be retried safely: %v", err)
	}
	pairs, samples, err := fields(series[0])
	if err != nil || len(samples) != 1 {
		return nil, nil, "", fmt.Errorf("only one profile can be retried safely: %v", err)
	}
	labels = map[string]string{}
	for _, message := range pairs {
		name, value, err := pair(message)
		if err == nil {
			err = addLabel(labels, string(name), string(value))
		}
		if err != nil {
			return nil, nil, "", err
		}
	}
	if labels["__name__"] == "" || labels["service_name"] == "" || labels["__delta__"] != "false" {
		return nil, nil, "", fmt.Errorf("a required label is missing: %v", labels)
	}
	raw, idBytes, err := pair(samples[0])
	return labels, raw, string(idBytes), err
}

// seriesOf validates the profile and names its series: sample labels become series labels.
func seriesOf(p *profile.Profile, labels map[string]string, size int) (map[string]bool, error) {
	age := time.Since(time.Unix(0, p.TimeNanos))
	if size > maxProfileSize || len(p.Sample) > maxSamples || age > time.Hour || age < -10*time.Minute {
		return nil, fmt.Errorf("over a limit: %d bytes, %d samples, %v old", size, len(p.Sample), age)
	}
	series := map[string]bool{}
	for _, s := range p.Sample {
		if len(s.Location) > maxDepth {
			return nil, fmt.Errorf("a stack of %d frames would lose its leaf", len(s.Location))
		}
		all := map[string]string{}
		for name, value := range labels {
			all[name] = value
		}
		for name, values := range s.Label {
			if err := addLabel(all, name, values[0]); err != nil {
				return nil, err
			}
		}
		for _, t := range p.SampleType {
			if strings.Contains(t.Type, "-") {
				return nil, fmt.Errorf("the sample type %s has a hyphen", t.Type)
			}
			series[fmt.Sprint(all, typeName(t))] = true
		}
	}
	return series, nil
}

func (s *pyroscope) store(series map[string]bool, millisecond int64, id string, size int) error {
	s.Lock()
	defer s.Unlock()
	s.tokens = min(burstBytes, s.tokens+time.Since(s.refilled).Seconds()*bytesPerSecond)
	s.refilled = time.Now()
	if s.tokens < float64(size) {
		return refusal{http.StatusTooManyRequests, "over the rate limit"}
	}
	s.tokens -= float64(size)
	for name := range series {
		if s.series[name] == nil && len(s.series) == maxActiveSeries {
			return refusal{http.StatusTooManyRequests, "over the series limit"}
		}
		if s.series[name] == nil {
			s.series[name] = map[int64]string{}
		}
		if other := s.series[name][millisecond]; other != "" && other != id {
			return fmt.Errorf("would be taken for a replica and dropped: %s", name)
		}
		s.series[name][millisecond] = id
	}
	return nil
}

func (s *pyroscope) push(request *http.Request, r *record) error {
	if request.Header.Get("Content-Type") != "application/proto" {
		return refusal{http.StatusUnsupportedMediaType, "not Connect with protobuf"}
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return err
	}
	labels, raw, id, err := readPush(body)
	if err != nil {
		return err
	}
	p, size, err := readPprof(raw)
	if err != nil {
		return err
	}
	series, err := seriesOf(p, labels, size)
	if err != nil {
		return err
	}
	if err := s.store(series, p.TimeNanos/1e6, id, size); err != nil {
		return err
	}
	time.Sleep(s.latency)
	r.Size, r.Profiles = size, []receivedProfile{fromPprof(p, labels)}
	return nil
}
