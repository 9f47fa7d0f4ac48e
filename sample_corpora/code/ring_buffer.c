/* A third kind of ring: a queue whose end wraps round to its start. */

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define CAPACITY 16

struct ring {
	int items[CAPACITY];
	size_t first;
	size_t count;
};

static bool ring_push(struct ring *ring, int value)
{
	if (ring->count == CAPACITY)
		return false;
	ring->items[(ring->first + ring->count++) % CAPACITY] = value;
	return true;
}

static bool ring_pop(struct ring *ring, int *value)
{
	if (ring->count == 0)
		return false;
	*value = ring->items[ring->first];
	ring->first = (ring->first + 1) % CAPACITY;
	ring->count--;
	return true;
}

int main(void)
{
	struct ring ring = {0};
	int value;

	for (int i = 0; i < 100; i++) {
		if (!ring_push(&ring, i * i) && ring_pop(&ring, &value))
			printf("%d\n", value);
	}
	return 0;
}
