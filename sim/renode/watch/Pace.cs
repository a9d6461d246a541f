// Makes one run last as long as its estimate says.
//
// The CPU executes an instruction per cycle, and waits out the other cycles here. Interrupts wait with it, so that is
// done in small parts.
using System;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Pace
    {
        public Pace(CortexM cpu, Threads threads) => (this.cpu, this.threads) = (cpu, threads);

        // The run's own, without what interrupted it.
        public ulong Instructions { get; private set; }

        public double Seconds => (Instructions + waited) / (cpu.PerformanceInMips * 1e6);

        // What the CPU has yet to wait out.
        public double SecondsAhead => cpu.SkipInstructions / (cpu.PerformanceInMips * 1e6);

        public void Enter(Step entered)
        {
            var next = threads.Current;
            Instructions += next == context ? Math.Min(threads.ExecutedBy(context) - counted, LongestGap) : 0;
            (step, context, counted) = (entered, next, threads.ExecutedBy(next));
        }

        public void CatchUp() => WaitFor(Math.Min(1, (Count() - beforeLayer) / Math.Max(step.Instructions, 1.0)));

        public void Leave()
        {
            if(!step.EndsLayer)
            {
                CatchUp();
                return;
            }
            beforeLayer = Count();
            WaitFor(1);
            earlierCycles += step.Cycles;
        }

        private ulong Count()
        {
            var executed = threads.ExecutedBy(context);
            Instructions += executed - counted;
            counted = executed;
            return Instructions;
        }

        // Renode skips whole microseconds only.
        private void WaitFor(double shareOfLayer)
        {
            var owed = earlierCycles + shareOfLayer * step.Cycles - Instructions - waited;
            if(owed >= cpu.PerformanceInMips)
            {
                var microseconds = (ulong)(owed / cpu.PerformanceInMips);
                cpu.SkipTime(TimeInterval.FromMicroseconds(microseconds));
                waited += microseconds * cpu.PerformanceInMips;
            }
        }

        private Step step;
        private Context context;
        private ulong counted, beforeLayer, earlierCycles, waited;
        private readonly CortexM cpu;
        private readonly Threads threads;

        // The runtime's own work between two kernels is part of the estimate. More than this is the firmware's.
        private const ulong LongestGap = 200;
    }
}
