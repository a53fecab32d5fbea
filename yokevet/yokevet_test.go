package yokevet_test

import (
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/yoke/yoke/yokevet"
)

func TestAnalyzer(t *testing.T) {
	analysistest.Run(t, "..", yokevet.Analyzer, "./yokevet/testdata/app")
}
