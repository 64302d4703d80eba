package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"

	"crib/lab/scenario"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name       string          `xml:"name,attr"`
	Tests      int             `xml:"tests,attr"`
	Failures   int             `xml:"failures,attr"`
	Errors     int             `xml:"errors,attr"`
	Seconds    string          `xml:"time,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Seconds string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Details string `xml:",chardata"`
}

// JUnit writes a test case for each run. A run without a verdict is an error and not a skip, which CI would count as a
// pass.
func JUnit(w io.Writer, results scenario.Results) error {
	suite := junitSuite{Name: "crib test", Properties: versions(results.Versions)}
	var seconds float64
	for _, result := range results.Scenarios {
		for i := range result.Runs {
			suite.Cases = append(suite.Cases, newCase(result, i))
			seconds += result.Runs[i].Seconds
		}
		suite.Tests += len(result.Runs)
		suite.Failures += result.Failed
		suite.Errors += result.NoVerdict
	}
	suite.Seconds = fmt.Sprintf("%.3f", seconds)
	text, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func newCase(result scenario.Result, index int) junitCase {
	run := result.Runs[index]
	c := junitCase{
		Name: cmp.Or(result.Title, result.File), Class: result.File, File: result.File,
		Seconds: fmt.Sprintf("%.3f", run.Seconds), Output: steps(run),
	}
	if result.Control {
		c.Name += " (control)"
	}
	if len(result.Runs) > 1 {
		c.Name += fmt.Sprintf(" (run %d)", index+1)
	}
	if run.Problem == nil {
		return c
	}
	problem := &junitProblem{Place(result.File, run.Problem) + ": " + run.Problem.Reason, Details(run.Problem)}
	if run.Verdict == scenario.Fail {
		c.Failure = problem
	} else {
		c.Error = problem
	}
	return c
}

// versions returns the versions that are known, as properties.
func versions(v scenario.Versions) (known []junitProperty) {
	for _, property := range []junitProperty{
		{"kubelet", v.Kubelet},
		{"kube-apiserver", v.APIServer},
		{"runtime", v.Runtime},
		{"crib", v.Crib},
		{"kernel", v.Kernel},
	} {
		if property.Value != "" {
			known = append(known, property)
		}
	}
	return known
}
