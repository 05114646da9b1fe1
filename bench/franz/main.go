// The franz-go contenders. Each line on stdin asks for one listing and reading of all topics,
// or in the mode `lag` for the lag of all groups.
//
//	franz kmsg|kadm|lag HOST:PORT
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"log"
	"os"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	day   = 86_400_000
	batch = 500
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func drifts(retention, cleanup string) bool {
	ms := must(strconv.ParseInt(retention, 10, 64))
	return strings.Contains(cleanup, "delete") && (ms < day || ms > 7*day)
}

// Two named keys, in batches that are all sent before the first reply is awaited.
func withKmsg(ctx context.Context, client *kgo.Client) (drift []string) {
	broker := client.Broker(1)
	listing := must(kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker))
	var resources []kmsg.DescribeConfigsRequestResource
	for _, topic := range listing.Topics {
		if strings.HasPrefix(*topic.Topic, "events.") {
			resources = append(resources, kmsg.DescribeConfigsRequestResource{
				ResourceType: kmsg.ConfigResourceTypeTopic,
				ResourceName: *topic.Topic,
				ConfigNames:  []string{"retention.ms", "cleanup.policy"},
			})
		}
	}
	replies := make(chan *kmsg.DescribeConfigsResponse)
	for start := 0; start < len(resources); start += batch {
		request := kmsg.NewPtrDescribeConfigsRequest()
		request.Resources = resources[start:min(start+batch, len(resources))]
		go func() { replies <- must(request.RequestWith(ctx, broker)) }()
	}
	for start := 0; start < len(resources); start += batch {
		for _, resource := range (<-replies).Resources {
			retention, cleanup := resource.Configs[0], resource.Configs[1]
			if retention.Name != "retention.ms" {
				retention, cleanup = cleanup, retention
			}
			if drifts(*retention.Value, *cleanup.Value) {
				drift = append(drift, resource.ResourceName)
			}
		}
	}
	return drift
}

// kadm cannot name keys, so it reads them all.
func withKadm(ctx context.Context, client *kgo.Client) (drift []string) {
	admin := kadm.NewClient(client)
	var names []string
	for name := range must(admin.ListTopics(ctx)) {
		if strings.HasPrefix(name, "events.") {
			names = append(names, name)
		}
	}
	for start := 0; start < len(names); start += batch {
		for _, resource := range must(admin.DescribeTopicConfigs(ctx, names[start:min(start+batch, len(names))]...)) {
			var retention, cleanup string
			for _, config := range resource.Configs {
				switch config.Key {
				case "retention.ms":
					retention = config.MaybeValue()
				case "cleanup.policy":
					cleanup = config.MaybeValue()
				}
			}
			if drifts(retention, cleanup) {
				drift = append(drift, resource.Name)
			}
		}
	}
	return drift
}

// The unread records, by a group's name and a topic's, with a space between them.
func lags(ctx context.Context, client *kgo.Client) map[string]int64 {
	admin, found := kadm.NewClient(client), map[string]int64{}
	for name, group := range must(admin.Lag(ctx, must(admin.ListGroups(ctx)).Groups()...)) {
		for topic, total := range group.Lag.TotalByTopic() {
			if strings.HasPrefix(topic, "events.") {
				found[name+" "+topic] = total.Lag
			}
		}
	}
	return found
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	read := map[string]func(context.Context, *kgo.Client) []string{"kmsg": withKmsg, "kadm": withKadm}[os.Args[1]]
	// kadm would answer a listing from its cache for five seconds.
	client := must(kgo.NewClient(kgo.SeedBrokers(os.Args[2]), kgo.MetadataMinAge(10*time.Millisecond)))
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		started, cpu := time.Now(), cpuSeconds()
		answer := map[string]any{}
		var drift []string
		if os.Args[1] == "lag" {
			answer["lags"] = lags(context.Background(), client)
		} else {
			drift = read(context.Background(), client)
		}
		answer["seconds"], answer["cpu"] = time.Since(started).Seconds(), cpuSeconds()-cpu
		sort.Strings(drift)
		answer["drift"] = drift
		must(0, json.NewEncoder(os.Stdout).Encode(answer))
	}
}
