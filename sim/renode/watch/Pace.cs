// Makes one run last as long as its estimate says.
//
// The CPU executes one or two instructions per cycle, and waits out the other cycles here. Interrupts wait with it, so
// that is done in small parts.
using System;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Pace
    {
        public Pace(Tempo tempo, Threads threads) => (this.tempo, this.threads) = (tempo, threads);

        // The run's own, without what interrupted it.
        public ulong Instructions { get; private set; }

        public double Seconds => cycles / (tempo.Megahertz * 1e6);

        public void Enter(Step entered)
        {
            var next = threads.Current;
            var gap = next == context ? Math.Min(threads.ExecutedBy(context) - counted, LongestGap) : 0;
            (Instructions, cycles) = (Instructions + gap, cycles + gap);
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
            cycles += (executed - counted) / (step.IsDualIssue ? 2.0 : 1.0);
            counted = executed;
            return Instructions;
        }

        // Renode skips whole microseconds only.
        private void WaitFor(double shareOfLayer)
        {
            var owed = earlierCycles + shareOfLayer * step.Cycles - cycles;
            if(owed >= tempo.Megahertz)
            {
                var microseconds = (ulong)(owed / tempo.Megahertz);
                tempo.Wait(microseconds);
                cycles += microseconds * tempo.Megahertz;
            }
        }

        private Step step;
        private Context context;
        private ulong counted, beforeLayer, earlierCycles;
        private double cycles;
        private readonly Tempo tempo;
        private readonly Threads threads;

        // The runtime's own work between two kernels is part of the estimate. More than this is the firmware's.
        private const ulong LongestGap = 200;
    }
}
