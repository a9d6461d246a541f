// What a controller does on an I2C bus. Renode's own sensors want each write in one piece.
using System.Collections.Generic;
using Antmicro.Renode.Peripherals.I2C;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class I2cTransfer
    {
        // Also a repeated start. False if nothing answers, which is when `addressed` is null.
        public bool Start(II2CPeripheral addressed)
        {
            Flush();
            return (device = addressed) != null;
        }

        public void Write(uint value) => written.Add((byte)value);

        public byte Read() => device?.Read(1) is { Length: > 0 } bytes ? bytes[0] : (byte)0xFF;

        public void Stop()
        {
            Flush();
            device?.FinishTransmission();
            device = null;
        }

        private void Flush()
        {
            if(written.Count > 0)
            {
                device?.Write(written.ToArray());
            }
            written.Clear();
        }

        private II2CPeripheral device;
        private readonly List<byte> written = new List<byte>();
    }

    // A chip whose first written byte selects a register.
    public abstract class I2cChip : II2CPeripheral
    {
        public abstract void Reset();

        public void Write(byte[] data)
        {
            foreach(var value in data)
            {
                if(hasPointer)
                {
                    WriteRegister(pointer, value);
                }
                pointer = hasPointer ? After(pointer) : value & AddressMask;
                hasPointer = true;
            }
        }

        public byte[] Read(int count = 1)
        {
            var bytes = new byte[count];
            for(var i = 0; i < count; i++, pointer = After(pointer))
            {
                bytes[i] = ReadRegister(pointer);
            }
            hasPointer = false;
            return bytes;
        }

        public void FinishTransmission() => hasPointer = false;

        protected virtual int AddressMask => 0x7F;

        protected virtual int After(int register) => register + 1 & AddressMask;

        protected virtual byte ReadRegister(int register) => registers[register];

        protected virtual void WriteRegister(int register, byte value) => registers[register] = value;

        protected readonly byte[] registers = new byte[256];

        private int pointer;
        private bool hasPointer;
    }
}
