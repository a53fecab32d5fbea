// Command yokevet reports job ids that will be refused, and errors of adds that are dropped:
//
//	go vet -vettool="$(command -v yokevet)" ./...
package main

import (
	"golang.org/x/tools/go/analysis/singlechecker"

	"github.com/yoke/yoke/yokevet"
)

func main() { singlechecker.Main(yokevet.Analyzer) }
