package batchvars

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestJobs(t *testing.T) {
	for variables, want := range map[string]string{
		"JOB_ID=7": "[]",
		"SGE_ROOT=/s JOB_ID=7 SGE_TASK_ID=undefined":      "[{sge 7}]",
		"SGE_ROOT=/s JOB_ID=7 SGE_TASK_ID=2":              "[{sge 7.2}]",
		"LSB_JOBID=7 LSB_JOBINDEX=0":                      "[{lsf 7}]",
		"LSB_JOBID=7 LSB_JOBINDEX=2":                      "[{lsf 7[2]}]",
		"PBS_JOBID=7[2].head":                             "[{pbs 7[2].head}]",
		"SLURM_JOB_ID=9 SLURM_ARRAY_JOB_ID=7 PBS_JOBID=7": "[{slurm 9}]",
		"SLURM_JOBID=9 FLUX_URI=local:///a":               "[{flux local:///a} {slurm 9}]",
		"FLUX_URI=x FLUX_ENCLOSING_ID=f1 FLUX_JOB_ID=f2":  "[{flux f2} {flux f1}]",
	} {
		env := map[string]string{}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			env[name] = value
		}
		assert.Equal(t, want, fmt.Sprint(Jobs(func(name string) string { return env[name] })), variables)
	}
}
