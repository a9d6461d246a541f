// A peripheral whose registers hold what was written, unless it says otherwise.
using System.Collections.Generic;
using Antmicro.Renode.Core;
using Antmicro.Renode.Core.Structure;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.I2C;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    // It is a container so that those that are I2C controllers can be.
    public abstract class Part : SimpleContainer<II2CPeripheral>, IDoubleWordPeripheral, IWordPeripheral, IBytePeripheral, IKnownSize
    {
        public virtual long Size => 0x400;

        public override void Reset() => registers.Clear();

        public virtual uint ReadDoubleWord(long offset) => this[offset];

        public virtual void WriteDoubleWord(long offset, uint value) => this[offset] = value;

        public ushort ReadWord(long offset) => (ushort)(ReadDoubleWord(offset & ~3) >> Shift(offset));

        public byte ReadByte(long offset) => (byte)(ReadDoubleWord(offset & ~3) >> Shift(offset));

        public void WriteWord(long offset, ushort value) => WritePart(offset, 0xFFFF, value);

        public void WriteByte(long offset, byte value) => WritePart(offset, 0xFF, value);

        protected Part(IMachine machine) : base(machine)
        {
        }

        protected uint this[long offset]
        {
            get => registers.TryGetValue(offset, out var value) ? value : AtReset(offset);
            set => registers[offset] = value;
        }

        protected virtual uint AtReset(long offset) => 0;

        protected uint Field(long offset, int first, int width) => this[offset] >> first & (1u << width) - 1;

        protected bool Flag(long offset, int bit) => Field(offset, bit, 1) != 0;

        protected static uint Bit(int bit, bool isSet = true) => isSet ? 1u << bit : 0;

        private static int Shift(long offset) => 8 * (int)(offset & 3);

        private void WritePart(long offset, uint mask, uint value)
        {
            WriteDoubleWord(offset & ~3, this[offset & ~3] & ~(mask << Shift(offset)) | value << Shift(offset));
        }

        private readonly Dictionary<long, uint> registers = new Dictionary<long, uint>();
    }
}
