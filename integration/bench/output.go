package main

import (
	"fmt"
	"html"
	"strconv"
	"strings"
)

func (w *workload) tableHead() string {
	if w.group == "fleet" {
		return "\n| Workload | yoke | BullMQ | Jobs for a second of Redis CPU, vs BullMQ | From add to start, 99th percentile, ms | CPU, us |\n|---|--:|--:|--:|--:|--:|\n"
	}
	return fmt.Sprintf("\n| Workload | yoke | BullMQ | %[1]s | vs BullMQ | vs %[1]s | CPU, us | Allocations | Peak MB | Longest call, ms |\n"+
		"|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n", w.contenders()[2])
}

// fleetRow is about what a job costs Redis, since the handlers set the rate.
func (r *result) fleetRow() string {
	ours, node := r.medians["yoke"], r.medians["BullMQ"]
	wait := "-"
	if r.Rate > 0 {
		wait = fmt.Sprintf("%.1f / %.1f", ours.WaitMs, node.WaitMs)
	}
	return fmt.Sprintf("| %s | %s (%.1f) | %s (%.1f) | %.2fx | %s | %.0f / %.0f |",
		r.Name, thousands(ours.Value), ours.RedisCPU, thousands(node.Value), node.RedisCPU, node.RedisCPU/ours.RedisCPU, wait, ours.CPU, node.CPU)
}

func thousands(n float64) string {
	text := strconv.FormatFloat(n, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// row has Redis's CPU per operation in brackets, and BullMQ's own costs after yoke's.
func (r *result) row() string {
	if r.group == "fleet" {
		return r.fleetRow()
	}
	ours, node := r.medians["yoke"], r.medians["BullMQ"]
	cells := []string{r.Name}
	for _, contender := range r.contenders() {
		switch s, ran := r.medians[contender]; {
		case !ran:
			cells = append(cells, "-")
		case r.latency():
			cells = append(cells, fmt.Sprintf("%.2f ms", s.Value))
		default:
			cells = append(cells, fmt.Sprintf("%s (%.1f)", thousands(s.Value), s.RedisCPU))
		}
	}
	for _, peer := range r.contenders()[1:] {
		switch s, ran := r.medians[peer]; {
		case !ran:
			cells = append(cells, "-")
		case r.latency():
			cells = append(cells, fmt.Sprintf("%.1fx", s.Value/ours.Value))
		default:
			cells = append(cells, fmt.Sprintf("%.2fx", ours.Value/s.Value))
		}
	}
	longest := "<1"
	if ours.LongestCallMs > 0 {
		longest = fmt.Sprintf("%.1f", ours.LongestCallMs)
	}
	cells = append(cells, fmt.Sprintf("%.1f / %.1f", ours.CPU, node.CPU), fmt.Sprintf("%.0f", ours.Allocations),
		fmt.Sprintf("%.0f / %.0f", ours.MemoryMB, node.MemoryMB), longest)
	return "| " + strings.Join(cells, " | ") + " |"
}

// drawChart gives one group of bars for each rate of the groups core and real.
func drawChart(results []result) string {
	const left, width, bar = 190, 440, 16
	colours := map[string]string{"yoke": "#b4531f", "BullMQ": "#6b7785", "asynq": "#b3bcc6"}
	var rates []result
	highest := 1.0
	for _, r := range results {
		if (r.group == "core" || r.group == "real") && !r.latency() {
			rates = append(rates, r)
			highest = max(highest, r.medians["yoke"].Value)
		}
	}
	var body strings.Builder
	y := 40
	for _, r := range rates {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%s</text>\n", left-10, y+12, html.EscapeString(r.Name))
		for _, contender := range r.contenders() {
			if s, ran := r.medians[contender]; ran {
				length := int(s.Value / highest * width)
				fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/><text x=\"%d\" y=\"%d\">%s %s</text>\n",
					left, y, length, bar-2, colours[contender], left+length+6, y+12, contender, thousands(s.Value))
				y += bar
			}
		}
		y += bar
	}
	return fmt.Sprintf("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"740\" height=\"%d\" font-family=\"sans-serif\" font-size=\"13\">\n"+
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/><text x=\"%d\" y=\"22\" font-weight=\"bold\">Jobs a second</text>\n%s</svg>\n",
		y, left, body.String())
}
