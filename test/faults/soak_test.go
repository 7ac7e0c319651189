package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

var (
	soak      = flag.Duration("soak", 15*time.Second, "how long to run jobs under random faults")
	soakNodes = flag.Int("soak-nodes", 6, "on how many hosts")
)

// counter prints 200 numbered lines over about a second, as printUntilStop does.
const counter = `i=0; while [ $i -lt 200 ]; do echo $PMI_RANK $i; i=$((i+1)); ` +
	`[ $((i%50)) != 0 ] || sleep 0.3; done; ` +
	`echo $PMI_RANK total $i`

func TestJobsUnderRandomFaults(t *testing.T) { runUnderFaults(t, false) }

func TestJobsUnderRandomFaultsWithAJournal(t *testing.T) { runUnderFaults(t, true) }

// runUnderFaults kills the controller too if there is a journal.
func runUnderFaults(t *testing.T, journal bool) {
	seed := rand.Uint64()
	dice := rand.New(rand.NewPCG(seed, 0))
	c := harness.NewCluster(t, *soakNodes)
	hosts := harness.Nodes(*soakNodes)
	args := []string{
		"--prtemca", "routed_radix", "3", "--prtemca", "plm_ssh_connect_timeout", "3",
		"--host", strings.Join(hosts, ":4,") + ":4",
	}
	if journal {
		args = append(args, "--journal", "journal")
	}
	d := c.With(shortLinkTimeout, ownTmp).StartDVM(args...)
	tally := map[string]int{}
	broken := map[string]func(string){}
	// Every command that is started must end, which is its one answer.
	var pending []func()
	for end := time.Now().Add(*soak); time.Now().Before(end); {
		ranks := 1 + dice.IntN(4)
		job := d.Start("prun", "-n", strconv.Itoa(ranks), "--map-by", "node", "--oversubscribe",
			"--host", someOf(dice, hosts, ranks), "sh", "-c", counter)
		pending = append(pending, func() {
			result := job.Wait()
			tally[fmt.Sprint("jobs with status ", result.Status)]++
			if result.Status == 0 {
				requireExact(t, ranks, result.Lines())
			} else {
				require.Regexp(t, `lost node node\d+|node node\d+ is down`, result.Exits(1).Stderr)
			}
		})
		switch host := hosts[dice.IntN(len(hosts))]; {
		case broken[host] != nil:
			broken[host](host)
			delete(broken, host)
			fallthrough
		case dice.IntN(3) == 0:
			growth := d.Start("prtectl", "grow", host)
			pending = append(pending, func() { tally[fmt.Sprint("growths with status ", growth.Wait().Status)]++ })
		case dice.IntN(12) == 0:
			c.Crash(host)
			broken[host] = c.Boot
			tally["crashes"]++
		case dice.IntN(12) == 0:
			c.Cut(host)
			broken[host] = c.Mend
			tally["cuts"]++
		}
		if journal && dice.IntN(6) == 0 {
			var status client.Status
			d.JSON(&status, "status")
			d.Sh(fmt.Sprint("kill -KILL ", status.Pid))
			tally["controllers killed"]++
		}
		for ; len(pending) > 6; pending = pending[1:] {
			pending[0]()
		}
	}
	for _, finish := range pending {
		finish()
	}
	for host, repair := range broken {
		repair(host)
	}
	harness.Eventually(t, "the whole DVM to run a job", func() bool {
		return d.Run("prun", "--add-host", strings.Join(hosts, ","), "-n", strconv.Itoa(4*len(hosts)), "true").Status == 0
	})
	d.Stop()
	t.Logf("seed %d: %v", seed, tally)
}

func someOf(dice *rand.Rand, hosts []string, n int) string {
	var chosen []string
	for _, i := range dice.Perm(len(hosts))[:n] {
		chosen = append(chosen, hosts[i])
	}
	return strings.Join(chosen, ",")
}
