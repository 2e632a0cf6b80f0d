package clock

type entry struct {
	at   Time
	task Task
}

// deadlines is a binary min-heap. container/heap would allocate on every push.
type deadlines []entry

func (h *deadlines) push(e entry) {
	q := append(*h, e)
	for i := len(q) - 1; i > 0 && q[i].at < q[(i-1)/2].at; i = (i - 1) / 2 {
		q[i], q[(i-1)/2] = q[(i-1)/2], q[i]
	}
	*h = q
}

func (h *deadlines) pop() {
	q, last := *h, len(*h)-1
	q[0], q[last] = q[last], entry{}
	q = q[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && q[child+1].at < q[child].at {
			child++
		}
		if q[i].at <= q[child].at {
			break
		}
		q[i], q[child] = q[child], q[i]
	}
	*h = q
}
