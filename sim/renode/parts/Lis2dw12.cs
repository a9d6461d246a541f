// ST's LIS2DW12 accelerometer: its rates, ranges, FIFO and interrupt pins. It has no filters, and detects no gestures.
//
// Renode's model of it always has data ready, so firmware cannot keep time by it.
using System;
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Core;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class Lis2dw12 : I2cChip, ISensorPart
    {
        public Lis2dw12(IMachine machine) : this(machine, null, new GPIO(), new GPIO())
        {
        }

        // In place of another model, with its name and its pins.
        internal Lis2dw12(IMachine machine, IPeripheral replaced, GPIO first, GPIO second)
        {
            (Feed, Interrupt1, Interrupt2) = (new Feed(replaced ?? this, "acceleration"), first, second);
            sampler = new Sampler(machine, Sample);
            Restore();
        }

        public Feed Feed { get; }

        public GPIO Interrupt1 { get; }

        public GPIO Interrupt2 { get; }

        public override void Reset()
        {
            sampler.Run(0);
            Restore();
            UpdatePins();
        }

        protected override int After(int register)
        {
            return (registers[Ctrl2] & 0x04) == 0 ? register : register == OutZHigh && HasFifo ? OutXLow : base.After(register);
        }

        protected override byte ReadRegister(int register)
        {
            if(register >= OutXLow && register <= OutZHigh)
            {
                return ReadOutput(register - OutXLow);
            }
            return register switch
            {
                WhoAmI => 0x44,
                Status => (byte)((isReady ? 0x01 : 0) | (IsAtThreshold ? 0x80 : 0)),
                StatusCopy => (byte)((isReady ? 0x01 : 0) | (hasOverrun ? 0x80 : 0)),
                FifoSamples => (byte)(fifo.Count | (hasOverrun ? 0x40 : 0) | (IsAtThreshold ? 0x80 : 0)),
                _ => registers[register]
            };
        }

        protected override void WriteRegister(int register, byte value)
        {
            registers[register] = register == Ctrl2 ? (byte)(value & 0x3F) : value;
            if(register == Ctrl2 && (value & 0x40) != 0)
            {
                Restore();
            }
            if(register == Ctrl3 && Mode == OnDemand && (value & 0x03) == 0x03)
            {
                registers[Ctrl3] &= 0xFE;
                Sample(Journal.Seconds);
            }
            if(!HasFifo)
            {
                fifo.Clear();
                hasOverrun = false;
            }
            var rate = Rates[Math.Min(registers[Ctrl1] >> 4, Rates.Length - 1)];
            sampler.Run(Mode == OnDemand || rate == 0 ? 0 : Mode == HighPerformance ? Math.Max(rate, 12.5) : Math.Min(rate, 200));
            UpdatePins();
        }

        private int Mode => registers[Ctrl1] >> 2 & 3;

        private bool HasFifo => registers[FifoCtrl] >> 5 is StopsWhenFull or 3 or Continuous;

        private bool IsAtThreshold => HasFifo && fifo.Count >= Math.Max(registers[FifoCtrl] & 0x1F, 1);

        private void Restore()
        {
            Array.Clear(registers);
            fifo.Clear();
            (registers[Ctrl2], isReady, hasOverrun) = (0x04, false, false);
        }

        private void Sample(double seconds)
        {
            var bits = Mode != HighPerformance && (registers[Ctrl1] & 3) == 0 ? 12 : 14;
            Feed.Unit = 0.000061 * (1 << (registers[Ctrl6] >> 4 & 3));
            Feed.Resolution = Feed.Unit * (1 << 16 - bits);
            Feed.Advance(seconds, sampler.Rate);
            var sample = Enumerable.Range(0, 3).Select(axis => (short)(Feed.Counts(axis, Feed.Resolution, bits) << 16 - bits)).ToArray();
            Feed.Lose((HasFifo ? fifo.Count == FifoSize : isReady) ? 1 : 0);
            if(!HasFifo)
            {
                latest = sample;
            }
            else if(!(hasOverrun |= fifo.Count == FifoSize) || registers[FifoCtrl] >> 5 != StopsWhenFull)
            {
                fifo.Enqueue(sample);
                latest = fifo.Count > FifoSize ? fifo.Dequeue() : latest;
            }
            isReady = true;
            UpdatePins();
            if((registers[Ctrl7] & 0x80) != 0)
            {
                UpdatePins(showsReady: false); // a pulse
            }
        }

        private byte ReadOutput(int index)
        {
            var value = (byte)((fifo.TryPeek(out var oldest) ? oldest : latest)[index / 2] >> 8 * (index % 2));
            if(index == 5 && fifo.Count > 0)
            {
                latest = fifo.Dequeue();
                hasOverrun &= registers[FifoCtrl] >> 5 == StopsWhenFull;
            }
            isReady = fifo.Count > 0;
            Feed.NoteRead();
            UpdatePins();
            return value;
        }

        private void UpdatePins(bool showsReady = true)
        {
            var causes = (isReady && showsReady ? 1 : 0) | (IsAtThreshold ? 2 : 0) | (fifo.Count == FifoSize ? 4 : 0);
            var isLow = (registers[Ctrl3] & 0x08) != 0;
            Interrupt1.Set((registers[Ctrl4] & causes) != 0 != isLow);
            Interrupt2.Set((registers[Ctrl5] & (causes | (hasOverrun ? 8 : 0))) != 0 != isLow);
        }

        private short[] latest = new short[3];
        private bool isReady, hasOverrun;
        private readonly Sampler sampler;
        private readonly Queue<short[]> fifo = new Queue<short[]>();

        private static readonly double[] Rates = { 0, 1.6, 12.5, 25, 50, 100, 200, 400, 800, 1600 };
        private const int WhoAmI = 0x0F, Ctrl1 = 0x20, Ctrl2 = 0x21, Ctrl3 = 0x22, Ctrl4 = 0x23, Ctrl5 = 0x24, Ctrl6 = 0x25, Status = 0x27;
        private const int OutXLow = 0x28, OutZHigh = 0x2D, FifoCtrl = 0x2E, FifoSamples = 0x2F, StatusCopy = 0x37, Ctrl7 = 0x3F;
        private const int HighPerformance = 1, OnDemand = 2, StopsWhenFull = 1, Continuous = 6, FifoSize = 32;
    }
}
