package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/clients"
)

func TestPlainRecordsAreHandedOverInOrder(t *testing.T) {
	q := &recordQueue{expected: []int{0, 2, 4, 6, 8, 10}}
	step := func(mayWait int, finished ...int) (ids []int) {
		for _, id := range finished {
			q.add(&clients.Record{ID: id})
		}
		for _, rec := range q.ready(mayWait) {
			ids = append(ids, rec.ID)
		}
		return ids
	}
	assert.Empty(t, step(2, 2))
	assert.Equal(t, []int{0, 2}, step(2, 6, 0))
	assert.Equal(t, []int{6, 8, 10}, step(2, 10, 8), "too many wait for request 4")
	assert.Equal(t, []int{4}, step(2, 4))
}
