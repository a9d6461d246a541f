// The DWT's cycle counter, at a rate that the clock tree can change.
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class CycleCounter : Part
    {
        public CycleCounter(IMachine machine, ulong frequency) : base(machine) => hertz = frequency;

        public override long Size => 0x1000;

        public void SetRate(double rate)
        {
            Count();
            hertz = rate;
        }

        public override uint ReadDoubleWord(long offset) => offset == Cycles ? (uint)(ulong)Count() : this[offset];

        public override void WriteDoubleWord(long offset, uint value)
        {
            Count();
            cycles = offset == Cycles ? value : cycles;
            this[offset] = offset == Control ? value & 0x0FFFFFFF : value;
        }

        private double Count()
        {
            var now = Alarm.Now(machine);
            cycles += Flag(Control, 0) ? (now - countedAt) * hertz : 0;
            countedAt = now;
            return cycles;
        }

        private double hertz, cycles, countedAt;

        private const long Control = 0, Cycles = 4;
    }
}
