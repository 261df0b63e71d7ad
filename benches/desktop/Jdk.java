// The JDK's ThreadPoolExecutor as a peer: `java Jdk WORKERS WORKLOAD [NUMBERS]`. It runs the
// workloads of src/workloads, with the line protocol of `serve_requests` in src/lib.rs.

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLongArray;

public class Jdk {
    /** Each worker adds to the middle of its own array, as in src/checksum.rs. */
    static final class Worker extends Thread {
        static final List<Worker> ALL = new CopyOnWriteArrayList<>();
        static final int MIDDLE = 16;
        final AtomicLongArray shard = new AtomicLongArray(2 * MIDDLE);

        Worker(Runnable body) {
            super(body);
            setDaemon(true);
            ALL.add(this);
        }

        static void add(long amount) {
            AtomicLongArray shard = ((Worker) currentThread()).shard;
            shard.setOpaque(MIDDLE, shard.getPlain(MIDDLE) + amount);
        }

        static long readTotal() {
            long total = 0;
            for (Worker worker : ALL) total += worker.shard.getOpaque(MIDDLE);
            return total;
        }
    }

    interface Body {
        void run() throws Exception;
    }

    static ExecutorService pool;
    static volatile long responseCount;

    static void checkJobCount(boolean condition) {
        if (!condition) throw new AssertionError("jobs were lost, or ran twice");
    }

    static boolean isWithinTimeout(long startTime) {
        return System.nanoTime() - startTime < 60_000_000_000L;
    }

    /** Runs `start`, and returns the nanoseconds until jobs have added `expected`. */
    static double timeUntil(long expected, Body start) throws Exception {
        long expectedTotal = Worker.readTotal() + expected, startTime = System.nanoTime();
        start.run();
        while (Worker.readTotal() < expectedTotal && isWithinTimeout(startTime)) Thread.yield();
        checkJobCount(Worker.readTotal() == expectedTotal);
        return System.nanoTime() - startTime;
    }

    static double measureFlood(long count, int producers, long words) throws Exception {
        Runnable produce = () -> {
            long a = 1, b = a, c = a;
            for (long i = 0; i < count; i++) {
                pool.execute(words == 2 ? () -> Worker.add(a + b) : () -> Worker.add(a + b + c));
            }
        };
        return timeUntil(count * producers * words, () -> {
            for (int i = 1; i < producers; i++) new Thread(produce).start();
            produce.run();
        }) / (count * producers);
    }

    static double measureCpuBound(long count, long nanos) throws Exception {
        Runnable job = () -> {
            for (long startTime = System.nanoTime(); System.nanoTime() - startTime < nanos;) {}
            Worker.add(1);
        };
        return timeUntil(count, () -> {
            for (long i = 0; i < count; i++) pool.execute(job);
        }) / count;
    }

    static double measureTimers(long count, long nanos) throws Exception {
        var timers = (ScheduledExecutorService) pool;
        Runnable job = () -> Worker.add(1);
        return timeUntil(count, () -> {
            for (long i = 0; i < count; i++) timers.schedule(job, nanos, TimeUnit.NANOSECONDS);
        }) / count;
    }

    static double measureHotLatency(long count) {
        long first = responseCount, startTime = System.nanoTime();
        for (long before = first; before < first + count; before++) {
            pool.execute(() -> responseCount++);
            for (int spins = 1; responseCount == before; spins++) {
                Thread.onSpinWait();
                if (spins % 128 == 0) {
                    checkJobCount(isWithinTimeout(startTime));
                    Thread.yield();
                }
            }
        }
        checkJobCount(responseCount == first + count);
        return (double) (System.nanoTime() - startTime) / count;
    }

    static double measureWakeLatency() throws Exception {
        double[] latencies = new double[21];
        for (int i = 0; i < latencies.length; i++) {
            Thread.sleep(2);
            latencies[i] = measureHotLatency(1);
        }
        Arrays.sort(latencies);
        return latencies[latencies.length / 2];
    }

    static double measureResults(long count, int batch) throws Exception {
        long sum = 0, startTime = System.nanoTime();
        List<Future<Long>> futures = new ArrayList<>(batch);
        for (long i = 0; i < count; i++) {
            while (futures.size() < batch) futures.add(pool.submit(() -> 1L));
            for (Future<Long> future : futures) sum += future.get();
            futures.clear();
        }
        checkJobCount(sum == count * batch);
        return (double) (System.nanoTime() - startTime) / sum;
    }

    static double measureSample(String workload, int[] numbers, long count) throws Exception {
        return switch (workload) {
            case "flood" -> measureFlood(count, numbers[0], numbers[1]);
            case "busy" -> measureCpuBound(count, numbers[0]);
            case "timers" -> measureTimers(count, numbers[0]);
            case "hot" -> measureHotLatency(count);
            case "cold" -> measureWakeLatency();
            case "results" -> measureResults(count, numbers[0]);
            default -> throw new IllegalArgumentException(workload);
        };
    }

    public static void main(String[] arguments) throws Exception {
        int workers = Integer.parseInt(arguments[0]);
        String workload = arguments[1];
        int[] numbers = Arrays.stream(arguments).skip(2).mapToInt(Integer::parseInt).toArray();
        pool = workload.equals("timers")
                ? Executors.newScheduledThreadPool(workers, Worker::new)
                : Executors.newFixedThreadPool(workers, Worker::new);

        // Half a second of warm-up lets the compiler finish.
        for (long startTime = System.nanoTime(); System.nanoTime() - startTime < 500_000_000;) {
            measureSample(workload.equals("cold") ? "hot" : workload, numbers, 200);
        }
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String count; (count = input.readLine()) != null;) {
            System.out.println(measureSample(workload, numbers, Long.parseLong(count)));
        }
    }
}
