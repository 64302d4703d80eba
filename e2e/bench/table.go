package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// samples holds one runtime's figures, by the measure's name.
type samples map[string][]float64

func printTable(trials []trial, results map[string]samples) {
	peer := containerd
	for name := range results {
		if isEndpoint(name) {
			peer = name
		}
	}
	fmt.Printf("\n| Measure | Unit | crib | %s | Floor | Times better | Target | Met |\n", peer)
	fmt.Println("|---|---|--:|--:|--:|--:|--:|---|")
	for _, t := range trials {
		for _, m := range t.measures {
			ours, theirs, bare := results[crib][m.name], results[peer][m.name], results[floor][m.name]
			if len(ours)+len(theirs)+len(bare) > 0 {
				ratio, target, met := m.compare(ours, theirs)
				row := []string{m.title, string(m.unit), cell(ours), cell(theirs), cell(bare), ratio, target, met}
				fmt.Println("|", strings.Join(row, " | "), "|")
			}
		}
	}
	fmt.Println("\nEach figure is a median, with the middle half of the samples in brackets.")
}

// compare returns a row's last three cells. A cell is empty if the samples for it are missing.
func (m measure) compare(ours, theirs []float64) (ratio, target, met string) {
	verdict := map[bool]string{true: "yes", false: "**no**"}
	if len(ours) > 0 && len(theirs) > 0 {
		better := quantile(theirs, 0.5) / quantile(ours, 0.5)
		if m.unit.moreIsBetter() {
			better = 1 / better
		}
		ratio = formatNumber(better)
		if m.ratio > 0 {
			met = verdict[better >= m.ratio]
		}
	}
	if m.ratio > 0 {
		target = fmt.Sprint(m.ratio)
	}
	if m.limit > 0 && len(ours) > 0 {
		isBelow := quantile(ours, 0.5) < m.limit
		target, met = fmt.Sprint(m.limit, " ", m.unit), verdict[isBelow != m.unit.moreIsBetter()]
	}
	return ratio, target, met
}

func cell(values []float64) string {
	switch len(values) {
	case 0:
		return ""
	case 1:
		return formatNumber(values[0])
	}
	median, low, high := quantile(values, 0.5), quantile(values, 0.25), quantile(values, 0.75)
	return fmt.Sprintf("%s (%s–%s)", formatNumber(median), formatNumber(low), formatNumber(high))
}

func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	below := int(whole)
	return sorted[below]*(1-part) + sorted[min(below+1, len(sorted)-1)]*part
}

func formatNumber(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%#.3g", value)
}
