// The regular conversions of an STM32's ADC1 at 3.3 V: by software, by a timer's update, or continuous.
using System;
using System.Linq;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Timers;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public abstract class Stm32Adc : Part, ISensorPart, IDmaClient
    {
        public Feed Feed { get; }

        public GPIO IRQ { get; } = new GPIO();

        public override void Reset()
        {
            sampler.Run(0);
            base.Reset();
            receiver.Clear();
            IRQ.Unset();
        }

        public void ServeDma() => receiver.Drain();

        protected Stm32Adc(IMachine machine, IDmaRouter dma, string request) : base(machine)
        {
            Feed = new Feed(this, "voltage");
            receiver = new Receiver(Feed, dma, request, () => UsesDma);
            sampler = new Sampler(machine, Scan, () => receiver.Room, receiver.Flush);
        }

        protected abstract bool UsesDma { get; }

        protected abstract int Bits { get; }

        // The input of each rank.
        protected abstract uint[] Sequence { get; }

        protected abstract uint Aligned(uint result);

        protected abstract void Update();

        // Renode's timers have no trigger output, so their update stands for it. `timerAt` is 0 for none.
        protected void Trigger(ulong timerAt, double continuousRate)
        {
            if(timer != null)
            {
                timer.LimitReached -= ScanNow;
            }
            if((timer = machine.SystemBus.WhatIsAt(timerAt)?.Peripheral as STM32_Timer) != null)
            {
                timer.LimitReached += ScanNow;
            }
            sampler.Run(continuousRate);
        }

        protected void ScanNow()
        {
            Scan(Alarm.Now(machine));
            receiver.Flush();
        }

        protected bool hasScanned;
        protected readonly Receiver receiver;
        protected readonly Sampler sampler;

        // A scan takes no time, so its results wait to be read one by one.
        private void Scan(double seconds)
        {
            var inputs = Sequence;
            Feed.Unit = Feed.Resolution = (Feed.IsSound ? 2 : Supply) / (1 << Bits);
            Feed.Advance(seconds, sampler.Rate);
            if(receiver.Waiting > 0)
            {
                receiver.Clear();
                Feed.Lose(1);
            }
            foreach(var input in inputs)
            {
                var counts = Feed.Counts(inputs.Distinct().Count(other => other < input), Feed.Resolution, Bits, Feed.IsSound ? 0 : Supply / 2);
                receiver.Put(Aligned((uint)(counts + (1 << Bits - 1))), inputs.Length, inputs.Length);
            }
            hasScanned = true;
            Update();
        }

        private STM32_Timer timer;

        private const double Supply = 3.3;
    }

    public class Stm32F4Adc : Stm32Adc
    {
        public Stm32F4Adc(IMachine machine, Stm32Clocks clocks, IDmaRouter dma, string request) : base(machine, dma, request) => this.clocks = clocks;

        public override uint ReadDoubleWord(long offset)
        {
            var value = offset switch { Status => Bit(1, receiver.Waiting > 0) | Bit(4, hasScanned), Data => receiver.Read(), _ => this[offset] };
            Update();
            return value;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            this[offset] = offset == Control2 ? value & ~Bit(30) : value;
            if(offset == Control2)
            {
                var (isOn, starts) = (Flag(Control2, 0), (value & Bit(30)) != 0);
                var isContinuous = isOn && Flag(Control2, 1) && (starts || sampler.Rate > 0);
                var timerAt = !isOn || Field(Control2, 28, 2) == 0 ? 0 : Field(Control2, 24, 4) switch { 6 => 0x40000000, 8 => 0x40000400, 14 => 0x40010400, _ => 0 };
                var cycles = Sequence.Sum(input => Bits + SamplingCycles[Field(input < 10 ? Sampling2 : Sampling1, 3 * (int)(input % 10), 3)]);
                Trigger((ulong)timerAt, isContinuous ? clocks.Apb(2) / (2 * Field(Common, 16, 2) + 2) / cycles : 0);
                if(isOn && starts && !isContinuous)
                {
                    ScanNow();
                }
            }
            Update();
        }

        protected override bool UsesDma => Flag(Control2, 8);

        protected override int Bits => 12 - 2 * (int)Field(Control1, 24, 2);

        protected override uint[] Sequence => Enumerable.Range(0, Flag(Control1, 8) ? (int)Field(Sequence1, 20, 4) + 1 : 1)
            .Select(rank => Field(Sequence3 - 4 * (rank / 6), 5 * (rank % 6), 5)).ToArray();

        protected override uint Aligned(uint result) => Flag(Control2, 11) ? result << (Bits == 6 ? 2 : 16 - Bits) : result;

        protected override void Update() => IRQ.Set(Flag(Control1, 5) && receiver.Waiting > 0);

        private readonly Stm32Clocks clocks;

        private static readonly int[] SamplingCycles = { 3, 15, 28, 56, 84, 112, 144, 480 };
        private const long Status = 0x00, Control1 = 0x04, Control2 = 0x08, Sampling1 = 0x0C, Sampling2 = 0x10, Sequence1 = 0x2C, Sequence3 = 0x34, Data = 0x4C, Common = 0x304;
    }

    // Of revision V, which halves its clock.
    public class Stm32H7Adc : Stm32Adc
    {
        public Stm32H7Adc(IMachine machine, Stm32H7Clocks clocks, IDmaRouter dma, string request) : base(machine, dma, request) => this.clocks = clocks;

        public override uint ReadDoubleWord(long offset)
        {
            var value = offset switch { Status => Flags, Data => receiver.Read(), _ => this[offset] };
            Update();
            return value;
        }

        public override void WriteDoubleWord(long offset, uint value)
        {
            if(offset == Status)
            {
                this[Status] &= ~value;
                hasScanned &= (value & Bit(3)) == 0;
            }
            else if(offset == Control)
            {
                Command(value);
            }
            else
            {
                this[offset] = value;
            }
            Update();
        }

        protected override uint AtReset(long offset) => offset switch { Control => Bit(29), Config => Bit(31), _ => 0 };

        protected override bool UsesDma => Flag(Config, 0);

        protected override int Bits => Field(Config, 2, 3) switch { 0 => 16, 1 or 5 => 14, 2 or 6 => 12, 3 => 10, _ => 8 };

        protected override uint[] Sequence => Enumerable.Range(1, (int)Field(Sequence1, 0, 4) + 1).Select(rank => Field(Sequence1 + 4 * (rank / 5), 6 * (rank % 5), 5)).ToArray();

        protected override uint Aligned(uint result) => result * Oversampling >> (Flag(Config2, 0) ? (int)Field(Config2, 5, 4) : 0) << (int)Field(Config2, 28, 4);

        protected override void Update() => IRQ.Set((Flags & this[Interrupts]) != 0);

        private uint Oversampling => Flag(Config2, 0) ? Field(Config2, 16, 10) + 1 : 1;

        private uint Flags => this[Status] | Bit(2, receiver.Waiting > 0) | Bit(3, hasScanned && receiver.Waiting <= 1) | Bit(12, Flag(Control, 28));

        // Writing 0 to its lowest six bits does nothing. Calibration is over at once.
        private void Command(uint value)
        {
            var isOn = (Flag(Control, 0) || (value & Bit(0)) != 0) && (value & Bit(1)) == 0;
            var isStarted = isOn && (Flag(Control, 2) || (value & Bit(2)) != 0) && (value & Bit(4)) == 0;
            var (isTriggered, isContinuous) = (Field(Config, 10, 2) != 0, Flag(Config, 13));
            this[Status] |= value & Bit(0);
            this[Control] = value & 0x7FFFFFC0 | Bit(0, isOn) | Bit(2, isStarted && (isTriggered || isContinuous));
            var timerAt = Field(Config, 5, 5) switch { 4 => 0x40000400, 7 => 0x40010400, 9 => 0x40010000, 11 => 0x40000000, 12 => 0x40000800, 13 => 0x40001000, _ => 0 };
            var mode = (int)Field(Common, 16, 2);
            var hertz = clocks.Adc(mode != 0) / (mode != 0 ? 1 << mode - 1 : Prescalers[Math.Min(Field(Common, 18, 4), 11)]) / 2;
            var cycles = Oversampling * Sequence.Sum(input => Bits / 2 + SamplingCycles[Field(input < 10 ? Sampling1 : Sampling2, 3 * (int)(input % 10), 3)]);
            Trigger(isStarted && isTriggered ? (ulong)timerAt : 0, isStarted && !isTriggered && isContinuous ? hertz / cycles : 0);
            if(isStarted && !isTriggered && !isContinuous)
            {
                ScanNow();
            }
        }

        private readonly Stm32H7Clocks clocks;

        // With the half cycle of the conversion.
        private static readonly int[] SamplingCycles = { 2, 3, 9, 17, 33, 65, 388, 811 };
        private static readonly int[] Prescalers = { 1, 2, 4, 6, 8, 10, 12, 16, 32, 64, 128, 256 };
        private const long Status = 0x00, Interrupts = 0x04, Control = 0x08, Config = 0x0C, Config2 = 0x10, Sampling1 = 0x14, Sampling2 = 0x18;
        private const long Sequence1 = 0x30, Data = 0x40, Common = 0x308;
    }
}
