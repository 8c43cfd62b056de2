package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
	"github.com/spf13/cobra"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// withJSON gives cmd the flag that report obeys.
func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print only JSON")
	return cmd
}

// report prints value if --json was given, and otherwise calls plain.
func report[T any](cmd *cobra.Command, value T, plain func()) error {
	if asJSON, err := cmd.Flags().GetBool("json"); err != nil || !asJSON {
		plain()
		return err
	}
	out := json.NewEncoder(os.Stdout)
	out.SetEscapeHTML(false)
	return out.Encode(value)
}

// reportOutcome prints the session, or a line about it, after any remarks.
func reportOutcome(cmd *cobra.Command, outcome api.Outcome, line string) error {
	remark(outcome)
	return report(cmd, outcome.Session, func() { fmt.Println(oneLine(line)) })
}

func remark(outcome api.Outcome) {
	for _, warning := range outcome.Warnings {
		fmt.Fprintln(os.Stderr, "WARNING:", printable(warning))
	}
	for _, notice := range outcome.Notices {
		fmt.Fprintln(os.Stderr, "note:", printable(notice))
	}
}

// printable keeps text from controlling the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

var flatten = strings.NewReplacer("\n", " ", "\t", " ")

func oneLine(text string) string { return flatten.Replace(printable(text)) }

// table prints aligned columns. text/tabwriter would misjudge wide characters.
func table(rows [][]string) {
	var widths []int
	for _, row := range rows {
		for i := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			row[i] = oneLine(row[i])
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)+2))
		}
		fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
}
