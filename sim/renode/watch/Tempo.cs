// Lets the CPU execute two instructions in a cycle, for a layer whose estimate has fewer cycles than instructions.
//
// Renode reckons a round of execution at one rate. So a change ends the round, and is made before the next.
using System;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.CPU;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Tempo
    {
        public Tempo(CortexM cpu)
        {
            this.cpu = cpu;
            EmulationManager.Instance.CurrentEmulation.MasterTimeSource.SinksReportedHook += Change;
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

        // Renode keeps a wait as a number of instructions, so it too must come after a change.
        public void Wait(ulong microseconds)
        {
            owed += microseconds;
            if(owed > 0 && wantsDoubled == IsDoubled)
            {
                cpu.SkipTime(TimeInterval.FromMicroseconds(owed));
                owed = 0;
            }
        }

        // Not once the firmware or a reset has set another clock.
        private bool IsDoubled => cpu.PerformanceInMips == doubledRate;

        private void Change()
        {
            if(wantsDoubled != IsDoubled)
            {
                Changing?.Invoke();
                cpu.PerformanceInMips = Megahertz * (wantsDoubled ? 2u : 1u);
            }
            doubledRate = wantsDoubled ? cpu.PerformanceInMips : 0;
            Wait(0);
        }

        private bool wantsDoubled;
        private uint doubledRate;
        private ulong owed;
        private readonly CortexM cpu;
    }
}
