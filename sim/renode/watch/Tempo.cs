// Lets the CPU execute two instructions in a cycle, for a layer whose estimate has fewer cycles than instructions.
//
// Renode reckons a round of execution at one rate. So a change ends the round, and holds from the next on.
using System;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Tempo
    {
        public Tempo(CortexM cpu)
        {
            this.cpu = cpu;
            cpu.TimeHandle.ReportedBack += Change;
        }

        public event Action Changing;

        public uint Megahertz => cpu.PerformanceInMips / (IsDoubled ? 2u : 1u);

        // What the CPU has yet to wait out.
        public double SecondsAhead => (owed + (double)cpu.SkipInstructions / cpu.PerformanceInMips) / 1e6;

        public void SetDoubled(bool wanted)
        {
            wantsDoubled = wanted;
            if(wanted != IsDoubled)
            {
                cpu.RequestReturn();
            }
        }

        public void Wait(ulong microseconds)
        {
            owed += microseconds;
            if(wantsDoubled == IsDoubled)
            {
                SkipAt(cpu.PerformanceInMips);
            }
        }

        // Not once the firmware or a reset has set another clock.
        private bool IsDoubled => cpu.PerformanceInMips == doubledRate;

        private void Change()
        {
            var rate = Megahertz * (wantsDoubled ? 2u : 1u);
            if(wantsDoubled != IsDoubled)
            {
                Changing?.Invoke();
                cpu.PerformanceInMips = rate;
            }
            doubledRate = wantsDoubled ? rate : 0;
            SkipAt(rate);
        }

        // Renode turns a wait into instructions at this round's rate, and skips them at the next one's.
        private void SkipAt(uint rate)
        {
            var microseconds = owed * rate / cpu.PerformanceInMips;
            cpu.SkipTime(TimeInterval.FromMicroseconds(microseconds));
            owed -= microseconds * cpu.PerformanceInMips / rate;
        }

        private bool wantsDoubled;
        private uint doubledRate;
        private ulong owed;
        private readonly CortexM cpu;
    }
}
