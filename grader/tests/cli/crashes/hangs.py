import sys, threading  # noqa: I001

def spin():
    while True: sum(range(1000))

lock = threading.Lock()
lock.acquire()
thread = threading.Thread(target=spin if sys.argv[1] == "spin" else lambda: lock.acquire())
thread.start()
thread.join()
