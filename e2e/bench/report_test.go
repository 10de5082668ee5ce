package bench

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMedianAndP95(t *testing.T) {
	var falling Series
	for i := range 40 {
		falling = append(falling, time.Duration(400-10*i))
	}
	for _, c := range []struct {
		series      Series
		median, p95 time.Duration
	}{
		{Series{7}, 7, 7},
		{Series{9, 1, 4}, 4, 9},
		{Series{8, 2, 100, 4}, 6, 100},
		{falling, 205, 380},
	} {
		assert.Equal(t, c.median, c.series.Median(), c.series)
		assert.Equal(t, c.p95, c.series.P95(), c.series)
	}
	assert.Equal(t, time.Duration(400), falling[0], "the series keeps its order")
}

func TestReportJudgesUnroundedFigures(t *testing.T) {
	const ms = time.Millisecond
	var r Report
	assert.Empty(t, r.Markdown())
	other := Least(r.Single("start", "slow", Time(12340*ms)), r.Series("start", "quick", Series{400 * ms, 300 * ms, 900 * ms}))
	r.Faster("on the mark", Time(100*ms), other, 4)
	r.Faster("just short", Time(100*ms+time.Microsecond), other, 4)
	r.Within("half", Time(200*ms), other, 0.5)
	r.Within("over", Time(484*ms), other, 1.2)
	r.Under("small", Megabytes(61_250_001), 200)
	r.Under("at the limit", Megabytes(200e6), 200)
	r.None("quiet", 0)
	r.None("noisy", 3)
	r.Notef("it said:\n%s\n", "no")
	assert.Equal(t, `| Work | Bricklayer | Compared with | Ratio | Target | Result |
|---|---|---|---|---|---|
| on the mark | 100 ms | quick: 400 ms | 4.00x as fast | at least 4x | met |
| just short | 100 ms | quick: 400 ms | 4.00x as fast | at least 4x | **missed** |
| half | 200 ms | quick: 400 ms | 0.50x as much | at most 0.5x | met |
| over | 484 ms | quick: 400 ms | 1.21x as much | at most 1.2x | **missed** |
| small | 61.3 MB |  |  | under 200 MB | met |
| at the limit | 200 MB |  |  | under 200 MB | **missed** |
| quiet | 0 |  |  | none | met |
| noisy | 3 |  |  | none | **missed** |

| Work | Of | Runs | Median | p95 |
|---|---|---|---|---|
| start | slow | 1 | 12.3 s |  |
| start | quick | 3 | 400 ms | 900 ms |

- it said: no
`, r.Markdown())
}
