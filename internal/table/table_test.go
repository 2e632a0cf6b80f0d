package table_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	_ "github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/table"
)

func TestEachFormKeepsCellsAsTextAndDropsEmptyColumns(t *testing.T) {
	rows := table.New("name", "p50", "p99", table.Verdict, "")
	mark := func(row int, _ string) string { return []string{"good", "poor"}[row] }
	assert.Empty(t, rows.Text(mark)+rows.Markdown(mark)+string(rows.HTML(mark)))

	rows.Add("é", "1.5%", table.Absent, "PASS", "<a>\n|")
	rows.Add("b", table.Absent, "", "FAIL", "-")
	assert.Equal(t, ""+
		"  name   p50  verdict\n"+
		"  é     1.5%  good     <a>\\n|\n"+
		"  b        -  poor     -\n", rows.Text(mark))
	assert.Equal(t, ""+
		"| Name | P50 | Verdict |  |\n| --- | ---: | --- | --- |\n"+
		"| `é` | 1.5% | good | `<a>\\n¦` |\n"+
		"| `b` | - | poor | - |\n\n", rows.Markdown(mark))
	assert.Contains(t, rows.HTML(mark), `<tr><td>é</td><td>good</td><td>1.5%</td></tr><tr class="words"><td colspan="3"><span>&lt;a&gt;\n|</span></td></tr>`)
}

func TestNumbers(t *testing.T) {
	for v, want := range map[float64][2]string{
		0: {"0", "0"}, 8: {"8", "8.00"}, 0.0002: {"0.0002", "0.000"}, 0.12345: {"0.123", "0.123"},
		9.9996: {"10.00", "10.0"}, -12.345: {"-12.35", "-12.3"}, 12345.6: {"12346", "12346"},
	} {
		assert.Equal(t, want, [2]string{table.Number(&v), table.Rounded(&v)})
	}
	for _, v := range []*float64{nil, new(math.NaN()), new(math.Inf(1))} {
		assert.Equal(t, table.Absent, table.Number(v))
	}
}
