/* One bounded queue, which any thread may use. Each call waits until it can be carried out. */
void queue_put(int item);
int queue_take(void);
