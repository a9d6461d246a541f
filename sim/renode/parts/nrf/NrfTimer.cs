// A timer of the nRF52840. Renode's model has no shortcuts, so it cannot pace a sensor.
using System;
using System.Linq;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class NrfTimer : NrfPart
    {
        public NrfTimer(IMachine machine) : base(machine) => alarm = new Alarm(machine, () => Reach(due, dueAt));

        public override void Reset()
        {
            base.Reset();
            alarm.Stop();
            (isRunning, count) = (false, 0);
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            CatchUp();
            base.WriteDoubleWord(offset, value);
            Plan();
        }

        protected override uint AtReset(long offset) => offset == Prescaler ? 4u : 0;

        protected override void Task(long task)
        {
            switch(task)
            {
            case Start or Stop or Shutdown: isRunning = task == Start; break;
            case Count when isRunning && !IsTimer: Reach(count + 1 & Mask, countedAt); break;
            case Clear: count = 0; break;
            case >= Capture: this[Compare + task - Capture] = (uint)count; break;
            }
        }

        private bool IsTimer => this[Mode] == 0;

        private double Hertz => 16e6 / (1 << (int)Math.Min(this[Prescaler], 9));

        private ulong Mask => new ulong[] { 0xFFFF, 0xFF, 0xFFFFFF, 0xFFFFFFFF }[Field(BitMode, 0, 2)];

        private void CatchUp()
        {
            var now = Alarm.Now(machine);
            var ticks = isRunning && IsTimer ? Math.Max(Math.Floor((now - countedAt) * Hertz), 0) : 0;
            (count, countedAt) = (count + (ulong)ticks & Mask, isRunning && IsTimer ? countedAt + ticks / Hertz : now);
        }

        private void Reach(ulong value, double seconds)
        {
            (count, countedAt) = (value, seconds);
            foreach(var index in Enumerable.Range(0, Channels).Where(index => (this[Compare + 4 * index] & Mask) == value))
            {
                count = HasShortcut(index) ? 0 : count;
                isRunning &= !HasShortcut(8 + index);
                Raise(Compared + 4 * index);
            }
            Plan();
        }

        private void Plan()
        {
            alarm.Stop();
            if(isRunning && IsTimer)
            {
                var ticks = Enumerable.Range(0, Channels).Min(index => (this[Compare + 4 * index] - count - 1 & Mask) + 1);
                (due, dueAt) = (count + ticks & Mask, countedAt + ticks / Hertz);
                alarm.SetFromCpu(dueAt - Journal.Seconds);
            }
        }

        private bool isRunning;
        private ulong count, due;
        private double countedAt, dueAt;
        private readonly Alarm alarm;

        private const int Channels = 6;
        private const long Start = 0x000, Stop = 0x004, Count = 0x008, Clear = 0x00C, Shutdown = 0x010, Capture = 0x040, Compared = 0x140;
        private const long Mode = 0x504, BitMode = 0x508, Prescaler = 0x510, Compare = 0x540;
    }
}
