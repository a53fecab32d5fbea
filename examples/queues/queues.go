// Package queues is the one place in the examples' producer and worker that spells a prefix or a queue name.
package queues

import (
	_ "embed"
	"errors"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke"
)

// Invoice is the payload of the extraction queue.
type Invoice struct {
	Number int `json:"number"`
	Cents  int `json:"cents"`
}

// A Node service gets the same file as TypeScript, from yoke contract --ts.
//
//go:embed extraction.json
var extraction []byte

// Extraction is the contract of the queue in one environment.
func Extraction(env string) (yoke.Contract[Invoice], error) {
	return yoke.ParseContract[Invoice](extraction, map[string]string{"env": env})
}

// FromEnvironment reads REDIS_URL and APP_ENV.
func FromEnvironment() (*redis.Client, yoke.Contract[Invoice], error) {
	contract, err := Extraction(os.Getenv("APP_ENV"))
	if err != nil {
		return nil, contract, errors.Join(errors.New("set APP_ENV, for example to dev"), err)
	}
	options, err := redis.ParseURL(os.Getenv("REDIS_URL"))
	if err != nil {
		return nil, contract, errors.New("set REDIS_URL, for example to redis://localhost:6379")
	}
	return redis.NewClient(options), contract, nil
}
